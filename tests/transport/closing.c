/* Closing endpoints, and connecting again. */
#include "harness/harness.h"

static void await_state(crowd *all, const plait_endpoint *endpoint, plait_peer_state state)
{
    while (plait_endpoint_state(endpoint) != state)
        crowd_progress(all);
}

static void closing_is_refused_while_something_is_pending(void)
{
    crowd all = crowd_create(2, NULL);
    plait_endpoint *peer = crowd_endpoint(&all, 0, 1);
    plait_request *request;
    for (int round = 0; round < 4; round++) {
        if (round % 2)
            CHECK_OK(plait_tag_send(peer, NULL, 0, TAG(1),
                                    PLAIT_WITH(.request = &request, .flags = PLAIT_SYNCHRONOUS)));
        else
            CHECK_OK(plait_tag_recv(all.workers[0], peer, NULL, 0, TAG(1), NULL,
                                    PLAIT_WITH(.request = &request)));
        if (round >= 2)
            crowd_flush(&all, 0, 1);
        CHECK_ERROR(plait_endpoint_close(peer), PLAIT_ERR_INVALID, "pending");
        CHECK_OK(plait_cancel(request));
        CHECK_STATUS(crowd_wait(&all, request), PLAIT_ERR_CANCELED);
    }
    CHECK_OK(plait_endpoint_close(peer));
    crowd_destroy(&all);
}

static void close_and_reopen(crowd *all, bool other_side_closes, size_t first_to_send)
{
    plait_endpoint *back = crowd_endpoint(all, 1, 0);
    CHECK_OK(plait_tag_send(back, "never received", 14, TAG(1), NULL));
    crowd_flush(all, 1, 0);
    CHECK_OK(plait_endpoint_close(crowd_endpoint(all, 0, 1)));
    await_state(all, back, PLAIT_PEER_LEFT);
    CHECK_STATUS(plait_tag_send(back, NULL, 0, TAG(1), NULL), PLAIT_ERR_PEER);
    if (other_side_closes)
        CHECK_OK(plait_endpoint_close(back));
    crowd_pass(all, first_to_send, !first_to_send, 5000);
    crowd_pass(all, !first_to_send, first_to_send, 140001);
}

static void endpoints_close_and_reopen_without_leaking(void)
{
    crowd all = crowd_create(2, NULL);
    crowd_warm_up(&all);
    size_t descriptors = count_descriptors(), memory = malloc_bytes_in_use();
    for (int round = 0; round < repeats(90); round++)
        close_and_reopen(&all, round % 3 > 0, round % 3 == 2);
    check_descriptors(descriptors);
    check_growth(memory, 32 * KIB);
    crowd_destroy(&all);
}

static void an_endpoint_reopens_before_the_peer_has_seen_it_close(void)
{
    crowd all = crowd_create(2, NULL);
    for (int round = 0; round < repeats(20); round++) {
        crowd_pass(&all, 0, 1, 8);
        CHECK_OK(plait_tag_send(crowd_endpoint(&all, 0, 1), NULL, 0, TAG(2), NULL));
        CHECK_OK(plait_endpoint_close(crowd_endpoint(&all, 0, 1)));
    }
    for (int round = 0; round < repeats(20); round++)
        crowd_receive(&all, 1, NULL, 2);
    crowd_destroy(&all);
}

/* Worker 0 calls, and worker 1 answers while worker 0 is not looking. A network's handshake has
 * several steps, of which worker 0 misses only the last. */
static plait_request *call_and_look_away(crowd *all)
{
    plait_request *receive;
    CHECK_OK(plait_tag_recv(all->workers[0], crowd_endpoint(all, 0, 1), NULL, 0, TAG(2), NULL,
                            PLAIT_WITH(.request = &receive)));
    while (plait_endpoint_state(crowd_endpoint(all, 1, 0)) != PLAIT_PEER_CONNECTED) {
        if (over_network())
            plait_worker_progress(all->workers[0]);
        plait_worker_progress(all->workers[1]);
    }
    return receive;
}

static void closing_before_the_answer_is_leaving_not_dying(void)
{
    crowd all = crowd_create(2, NULL);
    plait_request *receive = call_and_look_away(&all);
    CHECK_OK(plait_cancel(receive));
    CHECK_STATUS(plait_wait(receive), PLAIT_ERR_CANCELED);
    CHECK_OK(plait_endpoint_close(crowd_endpoint(&all, 0, 1)));

    plait_endpoint *back = crowd_endpoint(&all, 1, 0);
    while (plait_endpoint_state(back) == PLAIT_PEER_CONNECTED)
        crowd_progress(&all);
    CHECK_EQUAL(plait_endpoint_state(back), PLAIT_PEER_LEFT);
    crowd_destroy(&all);
}

/* A third worker's call makes worker 0 look at its callers before it looks at the answer. Addresses
 * are random and break ties, so this takes several rounds. */
static void a_new_call_does_not_overtake_an_earlier_connection(void)
{
    for (int round = 0; round < repeats(12); round++) {
        outcome sent = {0};
        crowd all = crowd_create(3, NULL);
        CHECK_OK(plait_tag_send(crowd_endpoint(&all, 2, 0), NULL, 0, TAG(3), RECORD(&sent)));
        plait_request *receive = call_and_look_away(&all);
        CHECK_OK(plait_tag_send(crowd_endpoint(&all, 1, 0), NULL, 0, TAG(2), NULL));
        CHECK_OK(plait_endpoint_close(crowd_endpoint(&all, 1, 0)));
        crowd_pass(&all, 1, 0, 8);
        CHECK_OK(crowd_wait(&all, receive));
        while (!sent.calls)
            crowd_progress(&all);
        crowd_destroy(&all);
    }
}

static void close_the_departed(void *context, plait_endpoint *endpoint)
{
    ++*(unsigned *)context;
    CHECK_EQUAL(plait_endpoint_state(endpoint), PLAIT_PEER_LEFT);
    CHECK_OK(plait_endpoint_close(endpoint));
}

static void a_departure_is_reported_before_the_peer_returns(void)
{
    unsigned departures = 0;
    crowd all = crowd_create(1, NULL);
    plait_worker_params params = {.size = sizeof params,
                                  .key = &all.key,
                                  .on_peer_gone = close_the_departed,
                                  .context = &departures};
    CHECK_OK(plait_worker_create(&params, &all.workers[all.size++]));
    for (unsigned round = 0; round < 5; round++) {
        crowd_pass(&all, 0, 1, 8);
        CHECK_EQUAL(departures, round);
        CHECK_OK(plait_endpoint_close(crowd_endpoint(&all, 0, 1)));
    }
    crowd_destroy(&all);
}

static void reopen(side *self)
{
    plait_address address = *plait_endpoint_address(self->peer);
    CHECK_OK(plait_endpoint_close(self->peer));
    CHECK_OK(plait_endpoint_open(self->worker, &address, "the peer", &self->peer));
}

static void no_message_is_lost_to_a_sender_that_keeps_reopening(side *self)
{
    char data[32 * KIB];
    for (int round = 0; round < repeats(300); round++) {
        size_t bytes = typical_sizes[round % 4];
        if (self->rank == 0) {
            send_filled(self, bytes, round);
            reopen(self);
            continue;
        }
        plait_envelope envelope;
        CHECK_OK(plait_tag_recv(self->worker, NULL, data, sizeof data, TAG(PLAIT_ANY_TAG),
                                &envelope, NULL));
        CHECK_EQUAL(envelope.tag, round);
        CHECK_FILLED(data, bytes, (uint64_t)round);
    }
}

int main(int argc, char **argv)
{
    static const test_case cases[] = {
        ALONE(closing_is_refused_while_something_is_pending),
        ALONE(endpoints_close_and_reopen_without_leaking),
        ALONE(an_endpoint_reopens_before_the_peer_has_seen_it_close),
        ALONE(closing_before_the_answer_is_leaving_not_dying),
        ALONE(a_new_call_does_not_overtake_an_earlier_connection),
        ALONE(a_departure_is_reported_before_the_peer_returns),
        PAIRED(no_message_is_lost_to_a_sender_that_keeps_reopening),
    };
    return run_cases(cases, COUNT(cases), argc, argv);
}
