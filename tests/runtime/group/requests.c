/* Waiting, testing, canceling and timing out; progress from other threads. */
#include "job.h"

#include <pthread.h>

static const double SOON = 0.01;

static plait_request *start_recv(plait_group *group, int *value, int from, int tag)
{
    plait_request *request;
    CHECK_OK(
        plait_recv(group, value, sizeof *value, from, tag, NULL, PLAIT_WITH(.request = &request)));
    return request;
}

static void send_int(plait_group *group, int value, int to, int tag)
{
    CHECK_OK(plait_send(group, &value, sizeof value, to, tag, NULL));
}

static void wait_any_returns_the_one_that_finished(plait_group *all, int me)
{
    const int order[] = {2, 0, 3};
    if (me == 0) {
        int values[4];
        plait_request *requests[4] = {NULL};
        size_t index;
        for (int i = 0; i < 3; i++)
            requests[order[i]] = start_recv(all, &values[order[i]], 1, order[i]);
        for (int i = 0; i < 3; i++) {
            tell(all, 1);
            CHECK_OK(plait_wait_any(requests, 4, &index));
            CHECK_EQUAL(index, order[i]);
            CHECK(values[index] == 100 + i && requests[index] == NULL);
        }
        CHECK_OK(plait_wait_any(requests, 4, &index));
        CHECK_EQUAL(index, 4);
    }
    for (int i = 0; me == 1 && i < 3; i++) {
        hear(all, 0);
        send_int(all, 100 + i, 0, order[i]);
    }
}

static void wait_all_goes_on_after_a_failure(plait_group *all, int me)
{
    if (me == 0) {
        int values[4];
        plait_status statuses[4];
        plait_request *requests[4];
        for (int i = 0; i < 4; i++)
            requests[i] = start_recv(all, &values[i], 1, i);
        CHECK_OK(plait_cancel(requests[2]));
        tell(all, 1);
        CHECK_STATUS(plait_wait_all(requests, 4, statuses), PLAIT_ERR_TRUNCATED);
        CHECK(statuses[0] == PLAIT_OK && statuses[1] == PLAIT_ERR_TRUNCATED);
        CHECK(statuses[2] == PLAIT_ERR_CANCELED && statuses[3] == PLAIT_OK);
        CHECK(values[0] == 10 && values[3] == 13 && !requests[1] && !requests[3]);
    } else if (me == 1) {
        hear(all, 0);
        send_int(all, 10, 0, 0);
        send_pattern(all, SMALL, 0, 1);
        send_int(all, 13, 0, 3);
    }
}

static void testing_makes_progress(plait_group *all, int me)
{
    if (me == 0) {
        int value;
        bool done;
        plait_request *receive = start_recv(all, &value, 1, 0);
        CHECK_OK(plait_test(receive, &done));
        CHECK(!done);
        tell(all, 1);
        while (!done)
            CHECK_OK(plait_test(receive, &done));
        CHECK_EQUAL(value, 42);
    } else if (me == 1) {
        hear(all, 0);
        send_int(all, 42, 0, 0);
    }
}

static void withdrawn_receives_leave_the_message_for_the_next(plait_group *all, int me)
{
    if (me == 0) {
        int value = 0;
        plait_request *request = start_recv(all, &value, 1, 1);
        CHECK_OK(plait_cancel(request));
        CHECK_STATUS(plait_wait(request), PLAIT_ERR_CANCELED);
        CHECK_ERROR(plait_recv(all, &value, sizeof value, 1, 1, NULL, PLAIT_WITH(.timeout = SOON)),
                    PLAIT_ERR_TIMEOUT, "rank 1");
        CHECK_OK(plait_recv(all, &value, sizeof value, PLAIT_ANY_RANK, PLAIT_ANY_TAG, NULL,
                            PLAIT_WITH(.request = &request, .timeout = SOON)));
        CHECK_STATUS(plait_wait(request), PLAIT_ERR_TIMEOUT);
        CHECK_STATUS(plait_probe(all, 1, 1, &(plait_envelope){0}, PLAIT_WITH(.timeout = SOON)),
                     PLAIT_ERR_TIMEOUT);
        tell(all, 1);
        recv_pattern(all, SMALL, 1, 1);
        CHECK_EQUAL(value, 0);
    } else if (me == 1) {
        hear(all, 0);
        send_pattern(all, SMALL, 0, 1);
    }
}

static void withdrawn_sends_never_arrive(plait_group *all, int me)
{
    if (me == 0) {
        void *data = zeroed(LARGE);
        plait_request *send;
        CHECK_OK(plait_send(all, data, LARGE, 1, 1, PLAIT_WITH(.request = &send)));
        hear(all, 1);
        CHECK_OK(plait_cancel(send));
        CHECK_STATUS(plait_wait(send), PLAIT_ERR_CANCELED);
        CHECK_STATUS(plait_send(all, data, SMALL, 1, 1,
                                PLAIT_WITH(.timeout = SOON, .flags = PLAIT_SYNCHRONOUS)),
                     PLAIT_ERR_TIMEOUT);
        free(data);
        tell(all, 1);
        send_pattern(all, SMALL, 1, 1);
    } else if (me == 1) {
        CHECK_OK(plait_probe(all, 0, 1, &(plait_envelope){0}, NULL));
        tell(all, 0);
        hear(all, 0);
        recv_pattern(all, SMALL, 0, 1);
    }
}

static void a_late_cancel_changes_nothing(plait_group *all, int me)
{
    if (me == 0) {
        int value;
        plait_request *receive = start_recv(all, &value, 1, 0);
        hear(all, 1);
        CHECK_OK(plait_cancel(receive));
        CHECK_OK(plait_wait(receive));
        CHECK_EQUAL(value, 42);
    } else if (me == 1) {
        CHECK_OK(
            plait_send(all, &(int){42}, sizeof(int), 0, 0, PLAIT_WITH(.flags = PLAIT_SYNCHRONOUS)));
        tell(all, 0);
    }
}

/* Whoever wins, the two sides agree on whether the message went. */
static void cancels_race_with_matches(plait_group *all, int me)
{
    enum { BYTES = 40000 };
    plait_group *pair;
    CHECK_OK(plait_group_split(all, me < 2 ? 0 : PLAIT_NO_COLOR, 0, &pair, NULL));
    prng random = prng_seeded(20 + (uint64_t)me);
    for (int round = 0; pair && round < 60; round++) {
        void *data = me == 0 ? pattern_from(all, BYTES, round) : zeroed(BYTES);
        plait_request *request;
        const plait_options *synchronous =
            PLAIT_WITH(.request = &request, .flags = PLAIT_SYNCHRONOUS);
        CHECK_OK(me == 0 ? plait_send(pair, data, BYTES, 1, round, synchronous)
                         : plait_recv(pair, data, BYTES, 0, round, NULL,
                                      PLAIT_WITH(.request = &request)));
        for (uint64_t polls = prng_below(&random, 200); polls > 0; polls--)
            has_message(all);
        CHECK_OK(plait_cancel(request));
        int status = plait_wait(request), both[2];
        CHECK(status == PLAIT_OK || status == PLAIT_ERR_CANCELED);
        CHECK_OK(plait_allgather(pair, &status, both, 1, PLAIT_INT32, NULL));
        CHECK_EQUAL(both[0], both[1]);
        if (status == PLAIT_OK)
            CHECK_PATTERN(data, BYTES, 0, (uint64_t)round);
        free(data);
    }
    plait_group_free(pair);
}

static void await_file(const char *name)
{
    while (access(name, F_OK) != 0)
        usleep(1000);
    CHECK(unlink(name) == 0);
}

static void make_file(const char *name)
{
    FILE *file = fopen(name, "w");
    CHECK(file != NULL && fclose(file) == 0);
}

/* Rank 0 stays out of plait until rank 1 has finished with it, and says so through a file. */
static void transfers_finish_while_a_rank_sleeps(plait_group *all, int me)
{
    void *out = pattern_from(all, LARGE, 1), *in = zeroed(LARGE);
    plait_request *requests[2];
    if (me == 0) {
        CHECK_OK(plait_send(all, out, LARGE, 1, 1, PLAIT_WITH(.request = &requests[0])));
        CHECK_OK(plait_recv(all, in, LARGE, 1, 1, NULL, PLAIT_WITH(.request = &requests[1])));
        make_file("asleep");
        await_file("finished");
        CHECK_OK(plait_wait_all(requests, 2, NULL));
        CHECK_PATTERN(in, LARGE, 1, 1);
    } else if (me == 1) {
        await_file("asleep");
        CHECK_OK(plait_send(all, out, LARGE, 0, 1, PLAIT_WITH(.flags = PLAIT_SYNCHRONOUS)));
        recv_pattern(all, LARGE, 0, 1);
        make_file("finished");
    }
    free(out);
    free(in);
}

static void *cancel_soon(void *request)
{
    usleep(20000);
    CHECK_OK(plait_cancel(request));
    return NULL;
}

static void another_thread_can_cancel_a_wait(plait_group *all, int me)
{
    int value;
    pthread_t thread;
    plait_request *receive = start_recv(all, &value, (me + 1) % 3, 0);
    CHECK(pthread_create(&thread, NULL, cancel_soon, receive) == 0);
    CHECK_STATUS(plait_wait(receive), PLAIT_ERR_CANCELED);
    CHECK(pthread_join(thread, NULL) == 0);
}

static void *pass_round_the_ring(void *parent)
{
    for (int round = 0; round < 20; round++) {
        plait_mesh *mesh;
        plait_group *ring;
        CHECK_OK(plait_mesh_create(parent, "ring=*", &mesh));
        CHECK_OK(plait_group_duplicate(parent, &ring));
        int me = plait_mesh_index(mesh);
        plait_mesh_free(mesh);
        size_t bytes = round % 2 ? SMALL : 70001;
        if (me != 0)
            recv_pattern(ring, bytes, me - 1, round);
        send_pattern(ring, bytes, (me + 1) % 3, round);
        if (me == 0)
            recv_pattern(ring, bytes, 2, round);
        plait_group_free(ring);
    }
    return NULL;
}

static void threads_use_groups_side_by_side(plait_group *all, int me)
{
    (void)me;
    pthread_t threads[3];
    plait_group *groups[LENGTH(threads)];
    for (size_t t = 0; t < LENGTH(threads); t++) {
        CHECK_OK(plait_group_duplicate(all, &groups[t]));
        CHECK(pthread_create(&threads[t], NULL, pass_round_the_ring, groups[t]) == 0);
    }
    for (size_t t = 0; t < LENGTH(threads); t++) {
        CHECK(pthread_join(threads[t], NULL) == 0);
        plait_group_free(groups[t]);
    }
}

const struct test_case request_cases[] = {
    CASE(wait_any_returns_the_one_that_finished),
    CASE(wait_all_goes_on_after_a_failure),
    CASE(testing_makes_progress),
    CASE(withdrawn_receives_leave_the_message_for_the_next),
    CASE(withdrawn_sends_never_arrive),
    CASE(a_late_cancel_changes_nothing),
    CASE(cancels_race_with_matches),
    CASE(transfers_finish_while_a_rank_sleeps),
    CASE(another_thread_can_cancel_a_wait),
    CASE(threads_use_groups_side_by_side),
    {0},
};
