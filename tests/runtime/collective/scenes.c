/* Short programs that end the job, each of which once hung or reported nothing. */
#include "support/check.h"

#include <plait/plait.h>

#include <signal.h>
#include <string.h>
#include <unistd.h>

static float data[8];

/* The split's group {3} must not be mistaken for a duplicate of {2, 3}. */
static void split_then_duplicate(plait_group *all)
{
    const int first = plait_rank(all) / 2 * 2;
    plait_group *pair;
    plait_group *single;
    plait_group *duplicate;
    CHECK_OK(plait_group_create(all, (int[]){first, first + 1}, 2, &pair));
    CHECK_OK(plait_group_split(pair, plait_rank(pair), 0, &single, NULL));
    CHECK_OK(plait_group_duplicate(pair, &duplicate));
    CHECK_OK(plait_barrier(duplicate, NULL));
}

/* Rank 1 waits for rank 0, who is alive but knows better than to come. */
static void death_behind_a_live_member(plait_group *all)
{
    CHECK_OK(plait_barrier(all, NULL));
    if (plait_rank(all) == 2) {
        CHECK_OK(plait_recv(all, NULL, 0, 0, 0, NULL, NULL));
        CHECK_OK(plait_recv(all, NULL, 0, 1, 0, NULL, NULL));
        raise(SIGKILL);
    }
    CHECK_OK(plait_send(all, NULL, 0, 2, 0, NULL));
    if (plait_rank(all) == 0) {
        CHECK_STATUS(plait_recv(all, NULL, 0, 2, 0, NULL, NULL), PLAIT_ERR_PEER);
        CHECK_OK(plait_recv(all, NULL, 0, 1, 0, NULL, NULL));
    } else {
        CHECK_STATUS(plait_broadcast(all, data, 1, PLAIT_FLOAT32, 0, NULL), PLAIT_ERR_PEER);
        CHECK_OK(plait_send(all, NULL, 0, 0, 0, NULL));
    }
}

/* What a member had finished before it died still reaches a late reader. */
static void death_after_a_broadcast(plait_group *all)
{
    CHECK_OK(plait_barrier(all, NULL));
    data[0] = (float)plait_rank(all);
    if (plait_rank(all) == 0)
        CHECK_STATUS(plait_recv(all, NULL, 0, 1, 0, NULL, NULL), PLAIT_ERR_PEER);
    CHECK_OK(plait_broadcast(all, data, 1, PLAIT_FLOAT32, 1, NULL));
    if (plait_rank(all) == 1)
        raise(SIGKILL);
    CHECK(data[0] == 1);
}

static void disagree_about_a_count(plait_group *group)
{
    const size_t count = 4 + 4 * (size_t)plait_rank(group);
    const plait_status status = plait_broadcast(group, data, count, PLAIT_FLOAT32, 0, NULL);
    if (plait_rank(group) == 0 && status == PLAIT_OK)
        return;
    /* A root that comes late has heard from the other member, and finds the mismatch first. */
    CHECK(status == PLAIT_ERR_MISMATCH || (plait_rank(group) == 1 && status == PLAIT_ERR_REVOKED));
    CHECK(strstr(plait_last_error(), "(4 float32") != NULL);
    CHECK(strstr(plait_last_error(), "(8 float32") != NULL);
}

static void mismatch_then_leave(plait_group *all)
{
    CHECK_OK(plait_barrier(all, NULL));
    disagree_about_a_count(all);
}

static void mismatch_then_wait(plait_group *all)
{
    mismatch_then_leave(all);
    if (plait_rank(all) == 0)
        CHECK_OK(plait_recv(all, NULL, 0, 1, 0, NULL, NULL));
    else
        CHECK_OK(plait_send(all, NULL, 0, 0, 0, NULL));
}

/* More groups are freed than a world remembers, before the other member makes its call. */
static void mismatch_then_free(plait_group *all)
{
    plait_group *groups[100];
    const size_t count = sizeof groups / sizeof(plait_group *);
    for (size_t i = 0; i < count; i++)
        CHECK_OK(plait_group_duplicate(all, &groups[i]));
    if (plait_rank(all) == 1)
        CHECK_OK(plait_recv(all, NULL, 0, 0, 0, NULL, NULL));
    disagree_about_a_count(groups[0]);
    for (size_t i = 0; i < count; i++)
        plait_group_free(groups[i]);
    if (plait_rank(all) == 0)
        CHECK_OK(plait_send(all, NULL, 0, 1, 0, NULL));
    CHECK_OK(plait_barrier(all, NULL));
}

/* Each takes itself for the root, so neither waits. */
static void mismatch_of_senders(plait_group *all)
{
    plait_group *group;
    CHECK_OK(plait_group_duplicate(all, &group));
    CHECK_OK(plait_barrier(group, NULL));
    const plait_status status =
        plait_broadcast(group, data, 1, PLAIT_FLOAT32, plait_rank(group), NULL);
    /* So that both have freed it before either hears from the other. */
    CHECK_OK(plait_barrier(all, NULL));
    usleep(1000);
    plait_group_free(group);
    CHECK_OK(plait_barrier(all, NULL));
    if (status == PLAIT_ERR_MISMATCH)
        puts("told");
}

/* Rank 0's broadcasts reach a member that calls something else. If they kept their credit, later
 * ones would wait to be received. */
static void credit_after_mismatches(plait_group *all)
{
    static char block[4096];
    for (int i = 0; i < 100; i++) {
        plait_group *group;
        CHECK_OK(plait_group_duplicate(all, &group));
        for (int sent = 0; plait_rank(all) == 0 && sent < 8; sent++)
            CHECK_OK(plait_broadcast(group, block, sizeof block, PLAIT_UINT8, 0, NULL));
        CHECK_OK(plait_barrier(all, NULL));
        if (plait_rank(all) == 1)
            CHECK(plait_barrier(group, NULL) != PLAIT_OK);
        CHECK_OK(plait_barrier(all, NULL));
        plait_group_free(group);
    }
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*play)(plait_group *all);
    } scenes[] = {{"split_then_duplicate", split_then_duplicate},
                  {"death_behind_a_live_member", death_behind_a_live_member},
                  {"death_after_a_broadcast", death_after_a_broadcast},
                  {"mismatch_then_leave", mismatch_then_leave},
                  {"mismatch_then_wait", mismatch_then_wait},
                  {"mismatch_then_free", mismatch_then_free},
                  {"mismatch_of_senders", mismatch_of_senders},
                  {"credit_after_mismatches", credit_after_mismatches}};
    CHECK_EQUAL(argc, 2);
    size_t scene = 0;
    while (strcmp(scenes[scene].name, argv[1]) != 0)
        CHECK(++scene < sizeof scenes / sizeof *scenes);
    plait_world *world;
    CHECK_OK(plait_init("timeout=30", &world));
    scenes[scene].play(plait_world_group(world));
    /* A member that only sent may hear of the mismatch here. */
    const plait_status status = plait_finalize(world, NULL);
    CHECK(status == PLAIT_OK ||
          (status == PLAIT_ERR_MISMATCH && strstr(argv[1], "mismatch") != NULL));
    if (status == PLAIT_ERR_MISMATCH)
        puts("told");
    puts("played");
    return 0;
}
