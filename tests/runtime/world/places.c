/* A rank of places.sh. With "dump" it prints its place; with "real" it checks it, and rank 0 prints
 * the mesh by host. */
#include "support/check.h"

#include <plait/plait.h>

#include <pthread.h>
#include <sched.h>

enum { MOST_RANKS = 8, LIST_BYTES = 8 * CPU_SETSIZE };

static void list_binding(char *list)
{
    cpu_set_t cpus;
    CHECK_EQUAL(sched_getaffinity(0, sizeof cpus, &cpus), 0);
    memset(list, 0, LIST_BYTES);
    for (int cpu = 0, length = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &cpus))
            length += snprintf(list + length, LIST_BYTES - length, "%s%d", length ? "," : "", cpu);
}

static void *ask(void *world)
{
    const plait_place *place;
    CHECK_OK(plait_world_place(world, &place));
    return (void *)place;
}

static const plait_place *ask_from_two_threads(plait_world *world)
{
    pthread_t thread;
    void *theirs;
    CHECK_EQUAL(pthread_create(&thread, NULL, ask, world), 0);
    const plait_place *place = ask(world);
    CHECK_EQUAL(pthread_join(thread, &theirs), 0);
    CHECK(place == theirs);
    return place;
}

/* Every rank's place is its row of one plan, which is made from the bindings of its host's ranks.
 */
static void check_agreement(plait_group *group, const char *binding, const plait_place *place)
{
    static char all[MOST_RANKS][LIST_BYTES];
    CHECK(plait_size(group) <= MOST_RANKS);
    CHECK_OK(plait_allgather(group, binding, all, LIST_BYTES, PLAIT_UINT8, NULL));
    const char *bindings[MOST_RANKS], *host = plait_group_host(group, plait_rank(group));
    int count = 0;
    for (int rank = 0; rank < plait_size(group); rank++) {
        if (rank == plait_rank(group))
            CHECK_EQUAL(place->local_rank, count);
        if (strcmp(plait_group_host(group, rank), host) == 0)
            bindings[count++] = all[rank];
    }
    CHECK_EQUAL(place->local_ranks, count);
    plait_placement *placement;
    CHECK_OK(plait_placement_create(NULL, count, bindings, &placement));
    CHECK(strcmp(plait_placement_at(placement, place->local_rank)->cpus, place->cpus) == 0);
    plait_placement_free(placement);
}

static void check_place(plait_world *world)
{
    static char before[LIST_BYTES], after[LIST_BYTES];
    list_binding(before);
    const plait_place *place = ask_from_two_threads(world);
    list_binding(after);
    CHECK(strcmp(before, after) == 0);
    check_agreement(plait_world_group(world), before, place);

    CHECK_OK(plait_place_bind(place));
    plait_placement *alone;
    CHECK_OK(plait_placement_create(NULL, 1, NULL, &alone));
    CHECK(strcmp(plait_placement_at(alone, 0)->cpus, place->cpus) == 0);
    plait_placement_free(alone);
    CHECK_ERROR(plait_world_place(world, NULL), PLAIT_ERR_INVALID, "NULL");
}

static void print_mesh(const char *heading, const plait_mesh *mesh)
{
    int hosts, each;
    CHECK_OK(plait_mesh_size_along(mesh, "host", &hosts));
    CHECK_OK(plait_mesh_size_along(mesh, "local", &each));
    printf("%shost=%d,local=%d:", heading, hosts, each);
    for (int index = 0; index < plait_mesh_size(mesh); index++)
        printf(" %d", plait_mesh_parent_rank(mesh, index));
    putchar('\n');
}

static void show_the_rest(plait_group *group)
{
    plait_group *rest;
    plait_mesh *mesh;
    CHECK_OK(plait_group_split(group, plait_rank(group) > 0 ? 0 : PLAIT_NO_COLOR, 0, &rest, NULL));
    if (plait_rank(rest) == 0) {
        CHECK_OK(plait_mesh_create_by_host(rest, &mesh));
        print_mesh("without rank 0: ", mesh);
    }
}

static void check_mesh(plait_world *world)
{
    plait_group *group = plait_world_group(world);
    plait_mesh *mesh;
    CHECK_ERROR(plait_mesh_create_by_host(NULL, &mesh), PLAIT_ERR_INVALID, "NULL");
    plait_status status = plait_mesh_create_by_host(group, &mesh);
    if (status != PLAIT_OK) {
        CHECK_STATUS(status, PLAIT_ERR_INVALID);
        puts(plait_last_error());
        show_the_rest(group);
        return;
    }
    int local;
    CHECK_OK(plait_mesh_rank_along(mesh, "local", &local));
    CHECK_EQUAL(local, ((const plait_place *)ask(world))->local_rank);
    if (plait_rank(group) == 0)
        print_mesh("", mesh);
}

int main(int argc, char **argv)
{
    plait_world *world;
    CHECK_EQUAL(argc, 2);
    CHECK_OK(plait_init(NULL, &world));
    if (strcmp(argv[1], "dump") == 0) {
        const plait_place *place = ask(world);
        printf("%d: %s %d %s %s\n", place->local_rank, place->cpus, place->numa, place->gpu,
               place->nics[0]);
    } else {
        check_place(world);
        check_mesh(world);
    }
    CHECK_OK(plait_finalize(world, NULL));
    return 0;
}
