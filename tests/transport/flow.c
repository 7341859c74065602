/* Flow control: a fast sender waits, and nobody's memory grows with what it sends. */
#include "harness/harness.h"

enum { SENDER = 0, FLOOD = 6000, BYTES = 4000, LAST = FLOOD };

static void send_flood(side *self, size_t bytes)
{
    plait_request **requests = blank(FLOOD * sizeof(plait_request *));
    void *data = filled(bytes, 1);
    for (int i = 0; i < FLOOD; i++)
        CHECK_OK(
            plait_tag_send(self->peer, data, bytes, TAG(i), PLAIT_WITH(.request = &requests[i])));
    send_filled(self, LARGE, LAST);
    CHECK_OK(plait_wait_all(requests, FLOOD, NULL));
    free(data);
    free(requests);
}

static void receive_flood(side *self, size_t bytes)
{
    void *data = blank(bytes);
    for (int i = 0; i < FLOOD; i++) {
        plait_envelope envelope;
        CHECK_OK(plait_tag_recv(self->worker, self->peer, data, bytes, TAG(PLAIT_ANY_TAG),
                                &envelope, NULL));
        CHECK_EQUAL(envelope.tag, i);
        CHECK_FILLED(data, bytes < 64 ? bytes : 64, 1);
    }
    free(data);
}

static void the_last_of_a_flood_is_received_first_in_little_memory(side *self)
{
    static const size_t sizes[] = {8, BYTES};
    const size_t pool_step = over("tcp;ofi_rxm") ? 17 * MIB : 0; /* it has no smaller one */
    (self->rank == SENDER ? send_filled : receive_filled)(self, LARGE, 1); /* sets a network up */
    for (size_t i = 0; i < COUNT(sizes); i++) {
        if (self->rank == SENDER) {
            send_flood(self, sizes[i]);
            continue;
        }
        size_t before = malloc_bytes_in_use();
        receive_filled(self, LARGE, LAST);
        check_growth(before, (size_t)FLOOD * BYTES / 8 + pool_step);
        receive_flood(self, sizes[i]);
    }
}

/* Returns how many sends completed with no receive. The next one is withdrawn. */
static size_t send_until_held_back(crowd *all, size_t bytes)
{
    static const char data[BYTES];
    for (size_t sent = 0; sent < PLAIT_MAX_PENDING_SENDS; sent++) {
        bool done;
        plait_request *request;
        CHECK_OK(plait_tag_send(crowd_endpoint(all, 0, 1), data, bytes, TAG(1),
                                PLAIT_WITH(.request = &request)));
        for (int round = 0; round < 3; round++)
            crowd_progress(all);
        CHECK_OK(plait_test(request, &done));
        if (!done && over_network()) { /* where it may only have found the device busy */
            crowd_flush(all, 0, 1);
            CHECK_OK(plait_test(request, &done));
        }
        if (done)
            continue;
        CHECK_OK(plait_cancel(request));
        CHECK_STATUS(crowd_wait(all, request), PLAIT_ERR_CANCELED);
        return sent;
    }
    FAIL("sends of %zu bytes are never held back", bytes);
}

static void credit_runs_out_and_comes_back(void)
{
    static const size_t sizes[] = {0, 500, BYTES};
    char data[BYTES];
    for (size_t i = 0; i < COUNT(sizes); i++) {
        crowd all = crowd_create(2, NULL);
        crowd_flush(&all, 0, 1);
        size_t first = 0;
        for (int round = 0; round < 4; round++) {
            size_t sent = send_until_held_back(&all, sizes[i]);
            first = first ? first : sent;
            CHECK(sent > 0 && sent >= first / 2);
            while (sent-- > 0)
                CHECK_OK(plait_tag_recv(all.workers[1], NULL, data, BYTES, TAG(1), NULL, NULL));
            crowd_flush(&all, 1, 0);
        }
        crowd_destroy(&all);
    }
}

static void count_success(void *context, plait_status status, const char *message)
{
    (void)message;
    CHECK_OK(status);
    ++*(size_t *)context;
}

static void too_many_pending_sends_are_refused_until_some_finish(void)
{
    need_shm("the limit does not depend on the backend, and takes a million packets to show");
    crowd all = crowd_create(2, NULL);
    plait_endpoint *peer = crowd_endpoint(&all, 0, 1);
    size_t completed = 0;
    const plait_options *options =
        PLAIT_WITH(.flags = PLAIT_SYNCHRONOUS, .on_complete = count_success, .context = &completed);
    for (size_t i = 0; i < PLAIT_MAX_PENDING_SENDS; i++)
        CHECK_OK(plait_tag_send(peer, NULL, 0, TAG(1), options));
    CHECK_ERROR(plait_tag_send(peer, NULL, 0, TAG(1), options), PLAIT_ERR_NOMEM, "262144");

    for (size_t i = 0; i <= PLAIT_MAX_PENDING_SENDS; i++) {
        plait_request *request;
        CHECK_OK(plait_tag_recv(all.workers[1], NULL, NULL, 0, TAG(1), NULL,
                                PLAIT_WITH(.request = &request)));
        CHECK_OK(crowd_wait(&all, request));
        while (i == 0 && completed == 0)
            crowd_progress(&all);
        if (i == 0)
            CHECK_OK(plait_tag_send(peer, NULL, 0, TAG(1), options));
    }
    while (completed <= PLAIT_MAX_PENDING_SENDS)
        crowd_progress(&all);
    crowd_destroy(&all);
}

/* Each side's queue is full when its answers to the other must get through. */
static void floods_cross(side *self)
{
    enum { MESSAGES = 3000 };
    plait_request *requests[MESSAGES];
    void *data = filled(BYTES, 1);
    for (size_t i = 0; i < MESSAGES; i++)
        CHECK_OK(plait_tag_send(self->peer, data, i * 37 % BYTES, TAG(1),
                                PLAIT_WITH(.request = &requests[i])));
    for (size_t i = 0; i < MESSAGES; i++)
        receive_filled(self, i * 37 % BYTES, 1);
    CHECK_OK(plait_wait_all(requests, MESSAGES, NULL));
    free(data);
}

/* A sender's buffers are shared by its peers, and one that stops reading must not hold them all. */
static void a_stuck_receiver_does_not_hold_up_another(void)
{
    enum { MESSAGES = 500 };
    crowd all = crowd_create(3, "cma=off");
    crowd_flush(&all, 0, 1);
    plait_request *stuck[MESSAGES + 1], *send, *receive;
    void *out = filled(4 * MIB, 1), *in = blank(LARGE);
    plait_endpoint *sleeper = crowd_endpoint(&all, 0, 1);
    CHECK_OK(plait_am_send(sleeper, 0, out, 4 * MIB, PLAIT_WITH(.request = &stuck[MESSAGES])));
    for (size_t i = 0; i < MESSAGES; i++)
        CHECK_OK(plait_am_send(sleeper, 0, out, BYTES, PLAIT_WITH(.request = &stuck[i])));

    crowd awake = {.size = 3, .workers = {all.workers[0], NULL, all.workers[2]}};
    CHECK_OK(plait_tag_send(crowd_endpoint(&all, 0, 2), out, LARGE, TAG(1),
                            PLAIT_WITH(.request = &send)));
    CHECK_OK(plait_tag_recv(all.workers[2], NULL, in, LARGE, TAG(1), NULL,
                            PLAIT_WITH(.request = &receive)));
    CHECK_OK(crowd_wait(&awake, receive));
    CHECK_OK(crowd_wait(&awake, send));
    CHECK_FILLED(in, LARGE, 1);

    for (size_t i = 0; i < COUNT(stuck); i++)
        CHECK_OK(crowd_wait(&all, stuck[i]));
    crowd_destroy(&all);
    free(out);
    free(in);
}

int main(int argc, char **argv)
{
    static const test_case cases[] = {
        PAIRED(the_last_of_a_flood_is_received_first_in_little_memory),
        ALONE(credit_runs_out_and_comes_back),
        ALONE(too_many_pending_sends_are_refused_until_some_finish),
        BY_EACH_PATH(floods_cross),
        ALONE(a_stuck_receiver_does_not_hold_up_another),
    };
    return run_cases(cases, COUNT(cases), argc, argv);
}
