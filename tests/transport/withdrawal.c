/* Timeouts and cancellation: an operation happens whole or not at all, and completes once. */
#include "harness/harness.h"

enum { SENDER = 0, END = 1 << 20, RACED_BYTES = 140001 };

static const char needs_an_answer[] =
    "over a network, withdrawing an offered send takes an answer from the receiver";

static bool has_message(plait_worker *worker)
{
    plait_envelope envelope;
    CHECK_OK(plait_tag_probe(worker, NULL, TAG(PLAIT_ANY_TAG), &envelope,
                             PLAIT_WITH(.flags = PLAIT_IF_READY)));
    return envelope.rank != PLAIT_NO_RANK;
}

static void a_receive_times_out_no_sooner_than_asked(side *self)
{
    char *data = blank(8);
    double start = now();
    CHECK_ERROR(plait_tag_recv(self->worker, self->peer, data, 8, TAG(1), NULL,
                               PLAIT_WITH(.timeout = 0.03)),
                PLAIT_ERR_TIMEOUT, "the peer");
    CHECK(now() - start >= 0.03);
    CHECK_STATUS(plait_tag_probe(self->worker, NULL, TAG(1), &(plait_envelope){0},
                                 PLAIT_WITH(.timeout = 1e-9)),
                 PLAIT_ERR_TIMEOUT);
    meet(self);
    send_filled(self, 8, 1);
    receive_filled(self, 8, 1);
    CHECK(is_untouched(data, 8));
    free(data);
}

static void the_setting_is_the_default_timeout(void)
{
    crowd all = crowd_create(1, "timeout=10ms");
    plait_request *patient[3];
    const double timeouts[] = {-1, 1e30, __builtin_inf()};
    for (size_t i = 0; i < COUNT(patient); i++)
        CHECK_OK(plait_tag_recv(all.workers[0], NULL, NULL, 0, TAG(1), NULL,
                                PLAIT_WITH(.request = &patient[i], .timeout = timeouts[i])));
    CHECK_STATUS(plait_tag_recv(all.workers[0], NULL, NULL, 0, TAG(2), NULL, NULL),
                 PLAIT_ERR_TIMEOUT);
    for (size_t i = 0; i < COUNT(patient); i++)
        CHECK_OK(plait_tag_send(crowd_endpoint(&all, 0, 0), NULL, 0, TAG(1), NULL));
    CHECK_OK(plait_wait_all(patient, COUNT(patient), NULL));
    crowd_destroy(&all);
}

static void a_short_timeout_is_not_held_up_by_a_long_one(void)
{
    crowd all = crowd_create(1, NULL);
    plait_request *requests[3];
    const double timeouts[] = {3600, 0.01, 7200};
    size_t index;
    for (size_t i = 0; i < COUNT(requests); i++)
        CHECK_OK(plait_tag_recv(all.workers[0], NULL, NULL, 0, TAG(1), NULL,
                                PLAIT_WITH(.request = &requests[i], .timeout = timeouts[i])));
    CHECK_STATUS(plait_wait_any(requests, COUNT(requests), &index), PLAIT_ERR_TIMEOUT);
    CHECK_EQUAL(index, 1);
    crowd_destroy(&all);
}

static void a_withdrawn_send_is_never_received(void)
{
    crowd all = crowd_create(2, NULL);
    void *data = blank(LARGE);
    for (size_t i = 0; i < 4 * COUNT(typical_sizes); i++) {
        size_t to = i % 2;
        bool cancel = i / 2 % 2;
        plait_request *request;
        CHECK_OK(plait_tag_send(crowd_endpoint(&all, 0, to), data, typical_sizes[i / 4], TAG(1),
                                PLAIT_WITH(.request = &request, .flags = PLAIT_SYNCHRONOUS,
                                           .timeout = cancel ? 0 : 0.001)));
        for (int again = 0; cancel && again < 2; again++)
            CHECK_OK(plait_cancel(request));
        CHECK_STATUS(crowd_wait(&all, request), cancel ? PLAIT_ERR_CANCELED : PLAIT_ERR_TIMEOUT);
        crowd_flush(&all, 0, to);
        CHECK(!has_message(all.workers[to]));
    }
    crowd_destroy(&all);
    free(data);
}

static void a_send_to_a_peer_that_never_answers_times_out(side *self)
{
    void *data = blank(LARGE);
    if (self->rank == SENDER) {
        CHECK_STATUS(plait_tag_send(self->peer, data, LARGE, TAG(1), PLAIT_WITH(.timeout = 0.01)),
                     PLAIT_ERR_TIMEOUT);
        give_cue(self);
    } else {
        await_cue(self);
    }
    free(data);
    shake_hands(self);
    CHECK(!has_message(self->worker));
}

/* Only the sender's worker runs until its calls have returned. */
static void a_send_times_out_while_its_receiver_stands_still(void)
{
    need_shm(needs_an_answer);
    crowd all = crowd_create(2, NULL);
    plait_endpoint *to = crowd_endpoint(&all, 0, 1);
    void *data = filled(LARGE, 1);
    void *space = blank(LARGE);
    plait_request *receive;
    crowd_flush(&all, 0, 1);
    CHECK_OK(plait_tag_recv(all.workers[1], NULL, space, LARGE, TAG(1), NULL,
                            PLAIT_WITH(.request = &receive)));
    CHECK_STATUS(plait_tag_send(to, data, LARGE, TAG(1), PLAIT_WITH(.timeout = 0.01)),
                 PLAIT_ERR_TIMEOUT);
    crowd_flush(&all, 0, 1);
    CHECK_OK(plait_cancel(receive));
    CHECK_STATUS(plait_wait(receive), PLAIT_ERR_CANCELED);
    CHECK(is_untouched(space, LARGE));
    crowd_destroy(&all);
    free(data);
    free(space);
}

static void a_send_that_has_partly_gone_finishes_at_its_timeout(void)
{
    enum { BYTES = 100001 };
    need_shm(needs_an_answer);
    crowd all = crowd_create(2, NULL);
    plait_endpoint *to = crowd_endpoint(&all, 0, 1);
    int sent = 0;
    crowd_flush(&all, 0, 1);
    for (plait_status status = PLAIT_OK; status == PLAIT_OK; sent += status == PLAIT_OK) {
        void *data = filled(BYTES, sent);
        status = plait_tag_send(to, data, BYTES, TAG(1), PLAIT_WITH(.timeout = 0.01));
        CHECK(status == PLAIT_OK || status == PLAIT_ERR_TIMEOUT);
        memset(data, 0, BYTES);
        free(data);
    }
    CHECK(sent > 1);
    for (int i = 0; i < sent; i++) {
        void *expected = filled(BYTES, i);
        void *space = blank(BYTES);
        plait_request *receive;
        CHECK_OK(plait_tag_recv(all.workers[1], NULL, space, BYTES, TAG(1), NULL,
                                PLAIT_WITH(.request = &receive)));
        CHECK_OK(crowd_wait(&all, receive));
        CHECK(memcmp(space, expected, BYTES) == 0);
        free(expected);
        free(space);
    }
    crowd_destroy(&all);
}

static void a_cancel_after_the_match_changes_nothing(side *self)
{
    plait_request *request;
    void *data = self->rank == SENDER ? filled(8 * MIB, 1) : blank(8 * MIB);
    if (self->rank == SENDER) {
        CHECK_OK(
            plait_tag_send(self->peer, data, 8 * MIB, TAG(1), PLAIT_WITH(.request = &request)));
        serve_until_cue(self);
    } else {
        CHECK_OK(plait_tag_probe(self->worker, NULL, TAG(1), &(plait_envelope){0}, NULL));
        CHECK_OK(plait_tag_recv(self->worker, NULL, data, 8 * MIB, TAG(1), NULL,
                                PLAIT_WITH(.request = &request, .timeout = 1e-6)));
        give_cue(self);
    }
    CHECK_OK(plait_cancel(request));
    CHECK_OK(plait_wait(request));
    CHECK_FILLED(data, 8 * MIB, 1);
    free(data);
}

/* Both sides withdraw at random, in an order of events that the seed fixes. */
static void race_once(crowd *all, prng *random, void *out, void *in)
{
    size_t bytes = typical_sizes[prng_below(random, COUNT(typical_sizes) - 1)];
    outcome results[2] = {{0}, {0}};
    plait_request *requests[2];
    memset(in, UNTOUCHED, bytes);
    CHECK_OK(plait_tag_send(crowd_endpoint(all, 0, 1), out, bytes, TAG(1),
                            PLAIT_WITH(.request = &requests[0], .flags = PLAIT_SYNCHRONOUS,
                                       .on_complete = record_outcome, .context = &results[0])));
    CHECK_OK(plait_tag_recv(all->workers[1], NULL, in, bytes, TAG(1), NULL,
                            PLAIT_WITH(.request = &requests[1], .on_complete = record_outcome,
                                       .context = &results[1])));
    while (!results[0].calls || !results[1].calls) {
        size_t who = prng_below(random, 2);
        if (!results[who].calls && prng_below(random, 3) == 0)
            CHECK_OK(plait_cancel(requests[who]));
        else
            plait_worker_progress(all->workers[who]);
    }
    crowd_flush(all, 0, 1);
    CHECK(results[0].calls == 1 && results[1].calls == 1 && !has_message(all->workers[1]));
    CHECK_STATUS(results[0].status, results[1].status);
    if (results[1].status == PLAIT_OK)
        CHECK_FILLED(in, bytes, 1);
    else
        CHECK(results[1].status == PLAIT_ERR_CANCELED && is_untouched(in, bytes));
}

static void racing_cancels_complete_once_and_leak_nothing(void)
{
    static const char *const settings[] = {"", "cma=off"};
    prng random = prng_seeded(1);
    void *out = filled(LARGE, 1), *in = blank(LARGE);
    for (size_t i = 0; i < (over_network() ? 1 : COUNT(settings)); i++) {
        crowd all = crowd_create(2, settings[i]);
        crowd_warm_up(&all);
        size_t memory = malloc_bytes_in_use(), descriptors = count_descriptors();
        for (int round = 0; round < 1500; round++)
            race_once(&all, &random, out, in);
        check_growth(memory, 64 * KIB);
        CHECK_EQUAL(count_descriptors(), descriptors);
        crowd_destroy(&all);
    }
    free(out);
    free(in);
}

/* Returns a digest of the tags that went through. */
static uint64_t send_impatiently(side *self, prng *random)
{
    uint64_t digest = 0;
    for (int tag = 0; tag < 200; tag++) {
        void *data = filled(RACED_BYTES, (uint64_t)tag);
        double timeout = 1e-6 * (double)(1 + prng_below(random, 100));
        plait_status status =
            plait_tag_send(self->peer, data, RACED_BYTES, TAG(tag), PLAIT_WITH(.timeout = timeout));
        CHECK(status == PLAIT_OK || status == PLAIT_ERR_TIMEOUT);
        digest = status == PLAIT_OK ? scramble(digest + (uint64_t)tag) : digest;
        free(memset(data, 0, RACED_BYTES));
    }
    return digest;
}

static void receive_impatiently(side *self, prng *random)
{
    uint64_t digest = 0;
    void *data = blank(RACED_BYTES);
    for (;;) {
        plait_envelope envelope;
        double timeout = 1e-6 * (double)(1 + prng_below(random, 100));
        plait_status status =
            plait_tag_recv(self->worker, self->peer, data, RACED_BYTES, TAG(PLAIT_ANY_TAG),
                           &envelope, PLAIT_WITH(.timeout = timeout));
        if (status == PLAIT_ERR_TIMEOUT)
            continue;
        CHECK_OK(status);
        if (envelope.tag == END)
            break;
        CHECK_FILLED(data, RACED_BYTES, (uint64_t)envelope.tag);
        digest = scramble(digest + (uint64_t)envelope.tag);
        for (double until = now() + timeout; now() < until;)
            plait_worker_progress(self->worker);
    }
    CHECK(memcmp(data, &digest, sizeof digest) == 0);
    free(data);
}

static void both_sides_agree_on_what_timed_out(side *self)
{
    prng random = prng_seeded((uint64_t)self->rank);
    shake_hands(self);
    if (self->rank != SENDER) {
        receive_impatiently(self, &random);
        return;
    }
    uint64_t digest = send_impatiently(self, &random);
    CHECK_OK(plait_tag_send(self->peer, &digest, sizeof digest, TAG(END), NULL));
}

int main(int argc, char **argv)
{
    static const test_case cases[] = {
        PAIRED(a_receive_times_out_no_sooner_than_asked),
        ALONE(the_setting_is_the_default_timeout),
        ALONE(a_short_timeout_is_not_held_up_by_a_long_one),
        ALONE(a_withdrawn_send_is_never_received),
        ALONE(a_send_times_out_while_its_receiver_stands_still),
        ALONE(a_send_that_has_partly_gone_finishes_at_its_timeout),
        PAIRED(a_send_to_a_peer_that_never_answers_times_out),
        BY_EACH_PATH(a_cancel_after_the_match_changes_nothing),
        ALONE(racing_cancels_complete_once_and_leak_nothing),
        BY_EACH_PATH(both_sides_agree_on_what_timed_out),
    };
    return run_cases(cases, COUNT(cases), argc, argv);
}
