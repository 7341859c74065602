/* Where the ranks are. Each rank plans for its whole host, from the same topology and the same
 * bindings as the others there, so their plans agree without a message. */
#include "group/group.h"

#include <plait/placement.h>

#include <stdlib.h>

/* A rank's place */

/* How many of the ranks below `end` are on this host. */
static int count_local(const plait_world *world, int end)
{
    int count = 0;
    for (int rank = 0; rank < end; rank++)
        count += world->peers[rank].host == world->peers[world->rank].host;
    return count;
}

static bool describe_bindings(const plait_world *world, char **bindings)
{
    for (int rank = 0; rank < world->size; rank++) {
        const struct peer *peer = &world->peers[rank];
        if (peer->host == world->peers[world->rank].host &&
            (*bindings++ = bindings_describe(&world->bindings, peer->binding)) == NULL)
            return false;
    }
    return true;
}

static plait_status plan_host(const plait_world *world, plait_placement **placement)
{
    int ranks = count_local(world, world->size);
    char **bindings = calloc((size_t)ranks + 1, sizeof *bindings); /* NULL ends them */
    plait_status status =
        bindings != NULL && describe_bindings(world, bindings)
            ? plait_placement_create(NULL, ranks, (const char *const *)bindings, placement)
            : plait_fail(NULL, PLAIT_ERR_NOMEM, "no memory for a placement");
    for (char **binding = bindings; binding != NULL && *binding != NULL; binding++)
        free(*binding);
    free(bindings);
    return status;
}

/* The worker is not held, which would stop its progress meanwhile. If threads race, one plan wins.
 */
plait_status plait_world_place(plait_world *world, const plait_place **place)
{
    if (world == NULL || place == NULL)
        return plait_fail(world != NULL ? world->worker : NULL, PLAIT_ERR_INVALID,
                          "%s: the world and the output must not be NULL", __func__);
    if (atomic_load(&world->placement) == NULL) {
        plait_placement *none = NULL, *made = NULL;
        plait_status status = plan_host(world, &made);
        if (status != PLAIT_OK)
            return plait_fail(world->worker, status, "%s", plait_last_error());
        if (!atomic_compare_exchange_strong(&world->placement, &none, made))
            plait_placement_free(made);
    }
    *place = plait_placement_at(atomic_load(&world->placement), count_local(world, world->rank));
    return PLAIT_OK;
}

/* The mesh of hosts */

static plait_status count_per_host(const plait_group *group, int *each)
{
    const plait_world *world = group->world;
    int *members = calloc((size_t)world->host_count, sizeof *members);
    if (members == NULL)
        return plait_fail(world->worker, PLAIT_ERR_NOMEM, "no memory for a mesh");
    for (int rank = 0; rank < group->size; rank++)
        members[group_host_of(group, rank)]++;
    int first = group_host_of(group, 0);
    *each = members[first];
    plait_status status = PLAIT_OK;
    for (int host = 0; host < world->host_count && status == PLAIT_OK; host++)
        if (members[host] != 0 && members[host] != *each)
            status =
                plait_fail(world->worker, PLAIT_ERR_INVALID,
                           "cannot make a mesh by host: %s holds %d of the members and %s "
                           "holds %d; start as many on each, or use plait_mesh_tile",
                           world->hosts[first].name, *each, world->hosts[host].name, members[host]);
    free(members);
    return status;
}

/* Tiling a line puts each host's members side by side, so that it can be cut into rows. */
plait_status plait_mesh_create_by_host(plait_group *group, plait_mesh **mesh)
{
    if (group == NULL || mesh == NULL)
        return plait_fail(group_worker(group), PLAIT_ERR_INVALID,
                          "%s: the group and the output must not be NULL", __func__);
    int each = 0;
    plait_mesh *line = NULL, *tiled = NULL;
    plait_status status = count_per_host(group, &each);
    if (status == PLAIT_OK)
        status = plait_mesh_create(group, "member=*", &line);
    if (status == PLAIT_OK)
        status = plait_mesh_tile(line, &tiled);
    char shape[32];
    snprintf(shape, sizeof shape, "host=*,local=%d", each);
    if (status == PLAIT_OK)
        status = plait_mesh_split(tiled, "member", shape, mesh);
    plait_mesh_free(tiled);
    plait_mesh_free(line);
    return status;
}
