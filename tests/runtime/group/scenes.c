/* Ranks that leave, die, or end the job. Those that reach the end of a scene say so. */
#include "job.h"

#include <signal.h>

static void finish(plait_world *world, int me)
{
    CHECK_OK(plait_finalize(world, NULL));
    printf("rank %d finished\n", me);
}

static void check_rank_2_is_gone(plait_group *all)
{
    int value = 0;
    CHECK_ERROR(plait_recv(all, &value, sizeof value, 2, 0, NULL, NULL), PLAIT_ERR_PEER, "rank 2");
    CHECK_ERROR(plait_probe(all, 2, 0, &(plait_envelope){0}, NULL), PLAIT_ERR_PEER, "rank 2");
    CHECK_ERROR(plait_send(all, &value, sizeof value, 2, 0, NULL), PLAIT_ERR_PEER, "rank 2");
}

/* A wildcard in a group without rank 2 has no reason to fail. */
static void check_the_others_go_on(plait_group *all, int me)
{
    plait_group *pair;
    plait_request *receive;
    int heard = -1;
    CHECK_OK(plait_group_create(all, (int[]){0, 1}, 2, &pair));
    CHECK_OK(plait_recv(pair, &heard, sizeof heard, PLAIT_ANY_RANK, 0, NULL,
                        PLAIT_WITH(.request = &receive)));
    CHECK_OK(plait_barrier(pair, NULL));
    CHECK_OK(plait_send(pair, &me, sizeof me, 1 - me, 0, NULL));
    CHECK_OK(plait_wait(receive));
    CHECK_EQUAL(heard, 1 - me);
}

/* Rank 0 has a message from rank 2 before it goes; rank 1 has never heard from it. */
static void a_rank_leaves(plait_world *world, plait_group *all, int me)
{
    plait_envelope envelope;
    if (me == 2) {
        send_pattern(all, SMALL, 0, 1);
        finish(world, me);
        return;
    }
    check_rank_2_is_gone(all);
    check_the_others_go_on(all, me);
    if (me == 1) {
        hear(all, 0);
        send_pattern(all, SMALL, 0, 2);
    } else {
        recv_pattern(all, SMALL, 2, 1);
        plait_request *probe;
        CHECK_OK(plait_probe(all, PLAIT_ANY_RANK, 2, &envelope, PLAIT_WITH(.request = &probe)));
        tell(all, 1);
        CHECK_OK(plait_wait(probe));
        recv_pattern(all, SMALL, envelope.rank, 2);
        CHECK_STATUS(plait_recv(all, NULL, 0, PLAIT_ANY_RANK, 3, NULL, NULL), PLAIT_ERR_PEER);
    }
    finish(world, me);
}

static void a_rank_dies_with_operations_pending(plait_world *world, plait_group *all, int me)
{
    if (me == 2) {
        hear(all, 0);
        hear(all, 1);
        raise(SIGKILL);
    }
    void *large = zeroed(LARGE);
    plait_request *requests[5];
    plait_status statuses[5];
    plait_group *split;
    CHECK_OK(plait_send(all, large, LARGE, 2, 1, PLAIT_WITH(.request = &requests[0])));
    CHECK_OK(plait_send(all, NULL, 0, 2, 1,
                        PLAIT_WITH(.request = &requests[1], .flags = PLAIT_SYNCHRONOUS)));
    CHECK_OK(plait_recv(all, NULL, 0, 2, 1, NULL, PLAIT_WITH(.request = &requests[2])));
    CHECK_OK(
        plait_recv(all, NULL, 0, PLAIT_ANY_RANK, 1, NULL, PLAIT_WITH(.request = &requests[3])));
    CHECK_OK(plait_group_split(all, 0, 0, &split, PLAIT_WITH(.request = &requests[4])));
    tell(all, 2);
    CHECK_ERROR(plait_wait_all(requests, 5, statuses), PLAIT_ERR_PEER, "rank 2");
    for (size_t i = 0; i < LENGTH(statuses); i++)
        CHECK_STATUS(statuses[i], PLAIT_ERR_PEER);
    free(large);
    check_rank_2_is_gone(all);
    check_the_others_go_on(all, me);
    finish(world, me);
}

/* Starting connects every rank to rank 0, but nothing has connected rank 1 to rank 2. */
static void a_stranger_dies(plait_world *world, plait_group *all, int me)
{
    if (me == 2)
        raise(SIGKILL);
    if (me == 1)
        hear(all, 0);
    check_rank_2_is_gone(all);
    if (me == 0)
        tell(all, 1);
    CHECK_ERROR(plait_recv(all, NULL, 0, PLAIT_ANY_RANK, 1, NULL, NULL), PLAIT_ERR_PEER, "rank 2");
    check_the_others_go_on(all, me);
    finish(world, me);
}

static void a_stranger_leaves(plait_world *world, plait_group *all, int me)
{
    plait_request *receive;
    if (me == 0) {
        check_rank_2_is_gone(all);
        tell(all, 1);
        hear(all, 1);
        CHECK_OK(plait_send(all, NULL, 0, 1, 1, NULL));
    } else if (me == 1) {
        hear(all, 0);
        check_rank_2_is_gone(all);
        CHECK_OK(
            plait_recv(all, NULL, 0, PLAIT_ANY_RANK, 1, NULL, PLAIT_WITH(.request = &receive)));
        tell(all, 0);
        CHECK_OK(plait_wait(receive));
    }
    finish(world, me);
}

/* Of rank 0's wildcards, only those of the group that had rank 2 in it fail. */
static void wait_on_freed_groups(plait_group *all, plait_group *pair)
{
    plait_group *doomed;
    plait_request *receive, *probe, *orphan;
    plait_envelope envelope;
    CHECK_OK(plait_group_create(all, (int[]){0, 2}, 2, &doomed));
    CHECK_OK(plait_recv(pair, NULL, 0, PLAIT_ANY_RANK, 1, NULL, PLAIT_WITH(.request = &receive)));
    CHECK_OK(plait_probe(pair, PLAIT_ANY_RANK, 2, &envelope, PLAIT_WITH(.request = &probe)));
    CHECK_OK(plait_probe(doomed, PLAIT_ANY_RANK, 1, &envelope, PLAIT_WITH(.request = &orphan)));
    plait_group_free(pair);
    plait_group_free(doomed);
    tell(all, 2);
    CHECK_ERROR(plait_wait(orphan), PLAIT_ERR_PEER, "rank 2");
    tell(all, 1);
    CHECK_OK(plait_wait(receive));
    CHECK_OK(plait_wait(probe));
}

static void a_rank_dies_after_groups_are_freed(plait_world *world, plait_group *all, int me)
{
    if (me == 2) {
        hear(all, 0);
        raise(SIGKILL);
    }
    plait_group *pair;
    CHECK_OK(plait_group_create(all, (int[]){0, 1}, 2, &pair));
    if (me == 0) {
        wait_on_freed_groups(all, pair);
        tell(all, 1);
    } else {
        hear(all, 0);
        CHECK_OK(plait_send(pair, NULL, 0, 0, 1, NULL));
        CHECK_OK(plait_send(pair, NULL, 0, 0, 2, NULL));
        hear(all, 0);
    }
    finish(world, me);
}

/* Under the address sanitizer, this also shows that none of it leaks. */
static void finalizing_releases_what_is_left(plait_world *world, plait_group *all, int me)
{
    plait_mesh *mesh, *flat;
    plait_group *child, *grandchild;
    plait_request *never;
    plait_group_free(all);
    CHECK_OK(plait_mesh_create(all, "a=1,b=3", &mesh));
    CHECK_OK(plait_mesh_flatten(mesh, NULL, "n", &flat));
    CHECK_OK(plait_mesh_group(flat, "n", &child));
    CHECK_OK(plait_group_split(child, 0, -me, &grandchild, NULL));
    CHECK_OK(
        plait_recv(grandchild, NULL, 0, PLAIT_ANY_RANK, 1, NULL, PLAIT_WITH(.request = &never)));
    send_pattern(child, SMALL, (me + 1) % 3, 2);
    CHECK_OK(plait_barrier(all, NULL));
    plait_group_free(grandchild);
    finish(world, me);
}

/* The others outwait rank 0's two timeouts, since an operation's own overrides the setting. */
static void the_timeout_setting_applies(plait_world *world, plait_group *all, int me)
{
    const plait_options *patient = PLAIT_WITH(.timeout = -1);
    if (me == 0) {
        CHECK_STATUS(plait_recv(all, NULL, 0, 1, 1, NULL, NULL), PLAIT_ERR_TIMEOUT);
        CHECK_STATUS(plait_probe(all, 1, 1, &(plait_envelope){0}, NULL), PLAIT_ERR_TIMEOUT);
    }
    CHECK_OK(plait_barrier(all, patient));
    CHECK_OK(plait_finalize(world, patient));
    printf("rank %d finished\n", me);
}

/* The others wait for each other, so only the end of the job can stop them. */
static void wait_for_the_end(plait_group *all, int me)
{
    if (me != 1)
        plait_recv(all, NULL, 0, 2 - me, 0, NULL, NULL);
}

static void a_refusal_is_fatal(plait_world *world, plait_group *all, int me)
{
    wait_for_the_end(all, me);
    plait_send(all, NULL, 0, 17, 0, NULL);
    finish(world, me);
}

static void a_failed_request_is_fatal(plait_world *world, plait_group *all, int me)
{
    plait_request *request;
    wait_for_the_end(all, me);
    plait_recv(all, NULL, 0, 0, 0, NULL, PLAIT_WITH(.request = &request, .timeout = 0.01));
    plait_wait(request);
    finish(world, me);
}

const struct scene scenes[] = {
    {"leaves", a_rank_leaves, NULL},
    {"dies", a_rank_dies_with_operations_pending, NULL},
    {"stranger-dies", a_stranger_dies, NULL},
    {"stranger-dies-threadless", a_stranger_dies, "progress_thread=off"},
    {"stranger-leaves", a_stranger_leaves, NULL},
    {"freed", a_rank_dies_after_groups_are_freed, NULL},
    {"leftovers", finalizing_releases_what_is_left, NULL},
    {"timeout", the_timeout_setting_applies, "timeout=50ms"},
    {"fatal-refusal", a_refusal_is_fatal, "errors=fatal"},
    {"fatal-request", a_failed_request_is_fatal, "errors=fatal"},
    {0},
};
