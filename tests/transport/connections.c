/* How workers find and admit each other. */
#include "harness/harness.h"

static void a_large_first_message_arrives_before_a_small_second(side *self)
{
    plait_request *request;
    CHECK_EQUAL(plait_endpoint_state(self->peer), PLAIT_PEER_IDLE);
    if (self->rank == 0) {
        void *data = filled(LARGE, 1);
        CHECK_OK(plait_tag_send(self->peer, data, LARGE, TAG(1), PLAIT_WITH(.request = &request)));
        send_filled(self, 8, 1);
        CHECK_OK(plait_wait(request));
        free(data);
    } else {
        receive_filled(self, LARGE, 1);
        receive_filled(self, 8, 1);
    }
    CHECK_EQUAL(plait_endpoint_state(self->peer), PLAIT_PEER_CONNECTED);
}

static void a_first_message_wakes_a_sleeping_stranger(side *self)
{
    if (self->rank == 0) {
        await_cue(self);
        await_sleep(self->other);
        send_filled(self, 8, 1);
        return;
    }
    uint64_t data;
    give_cue(self);
    CHECK_OK(plait_tag_recv(self->worker, NULL, &data, 8, TAG(1), NULL, NULL));
    CHECK_FILLED(&data, 8, 1);
}

static void a_first_message_waits_for_a_peer_that_is_busy(side *self)
{
    if (self->rank == 0) {
        give_cue(self);
        send_filled(self, LARGE, 1);
    } else {
        await_cue(self);
        await_sleep(self->other);
        receive_filled(self, LARGE, 1);
    }
}

/* The seed decides how the steps of the two handshakes interleave. */
static void cross_first_messages(prng *random)
{
    crowd all = crowd_create(2, NULL);
    outcome sent[2] = {{0}, {0}}, received[2] = {{0}, {0}};
    size_t out[2] = {0, 1}, in[2];
    bool started[2] = {false, false};
    while (sent[0].calls + sent[1].calls + received[0].calls + received[1].calls < 4) {
        size_t who = prng_below(random, 2);
        plait_endpoint *peer = crowd_endpoint(&all, who, !who);
        if (started[who] || prng_below(random, 4) == 0) {
            plait_worker_progress(all.workers[who]);
            continue;
        }
        started[who] = true;
        CHECK_OK(plait_tag_send(peer, &out[who], sizeof *out, TAG(1), RECORD(&sent[who])));
        CHECK_OK(plait_tag_recv(all.workers[who], peer, &in[who], sizeof *in, TAG(1), NULL,
                                RECORD(&received[who])));
    }
    for (size_t who = 0; who < 2; who++)
        CHECK(sent[who].status == PLAIT_OK && received[who].status == PLAIT_OK && in[who] == !who);
    crowd_destroy(&all);
}

static void both_sides_connect_at_once(void)
{
    prng random = prng_seeded(1);
    for (int round = 0; round < repeats(100); round++)
        cross_first_messages(&random);
}

static void send_first_then_receive(side *self)
{
    send_filled(self, 8, self->rank);
    receive_filled(self, 8, !self->rank);
    CHECK_EQUAL(self->peers_gone, 0);
}

static void two_processes_connect_at_once(void)
{
    for (int round = 0; round < repeats(30); round++)
        run_pair(send_first_then_receive, NULL);
}

static void one_worker_serves_many_peers(void)
{
    const size_t peers = (size_t)repeats(90);
    crowd all = crowd_create(peers + 1, NULL);
    outcome sent = {0};
    for (size_t peer = 1; peer <= peers; peer++)
        CHECK_OK(plait_tag_send(crowd_endpoint(&all, peer, 0), NULL, 0, TAG(2), RECORD(&sent)));
    while (sent.calls < peers)
        crowd_progress(&all);
    for (size_t peer = peers; peer > 0; peer--)
        crowd_receive(&all, 0, crowd_endpoint(&all, 0, peer), 2);

    prng random = prng_seeded(1);
    for (int round = 0; round < repeats(2000); round++) {
        size_t peer = 1 + prng_below(&random, round % 3 ? peers : 3);
        size_t bytes = typical_sizes[prng_below(&random, round % 8 ? 3 : 5)];
        crowd_pass(&all, round % 2 ? peer : 0, round % 2 ? 0 : peer, bytes);
    }
    crowd_destroy(&all);
}

static void an_address_has_one_endpoint(void)
{
    crowd all = crowd_create(2, NULL);
    plait_endpoint *peer = crowd_endpoint(&all, 0, 1);
    CHECK(peer == crowd_endpoint(&all, 0, 1) && peer != crowd_endpoint(&all, 0, 0));
    CHECK(memcmp(plait_endpoint_address(peer), plait_worker_address(all.workers[1]),
                 sizeof(plait_address)) == 0);
    crowd_destroy(&all);
}

static void a_wrong_key_is_refused_and_harms_nobody(void)
{
    crowd all = crowd_create(2, NULL);
    plait_key wrong = all.key;
    wrong.bytes[sizeof wrong.bytes - 1] ^= 1;
    all.workers[all.size++] = create_worker(NULL, &wrong);

    plait_request *request;
    plait_endpoint *refuser = crowd_endpoint(&all, 2, 0);
    CHECK_OK(plait_tag_send(refuser, "let me in", 9, TAG(1), PLAIT_WITH(.request = &request)));
    CHECK_ERROR(crowd_wait(&all, request), PLAIT_ERR_PEER, "key");
    CHECK_EQUAL(plait_endpoint_state(refuser), PLAIT_PEER_UNREACHABLE);
    crowd_pass(&all, 1, 0, 8);
    crowd_destroy(&all);
}

static void a_key_can_be_set_after_a_peer_has_called(void)
{
    crowd all = crowd_create(1, NULL);
    all.workers[all.size++] = create_worker(NULL, NULL);
    outcome sent = {0};
    CHECK_OK(plait_tag_send(crowd_endpoint(&all, 0, 1), NULL, 0, TAG(2), RECORD(&sent)));
    for (double until = now() + 0.02; now() < until;)
        crowd_progress(&all);
    CHECK_EQUAL(plait_endpoint_state(crowd_endpoint(&all, 0, 1)), PLAIT_PEER_CONNECTING);

    CHECK_OK(plait_worker_set_key(all.workers[1], &all.key));
    crowd_pass(&all, 0, 1, 8);
    CHECK(sent.calls == 1 && sent.status == PLAIT_OK);
    CHECK_ERROR(plait_worker_set_key(all.workers[1], &all.key), PLAIT_ERR_INVALID, "key");
    crowd_destroy(&all);
}

static void bytes_that_are_no_address_are_refused(void)
{
    crowd all = crowd_create(1, NULL);
    plait_endpoint *endpoint;
    plait_address address;
    for (int byte = 0; byte < 256; byte += 51) {
        memset(&address, byte, sizeof address);
        CHECK_ERROR(plait_endpoint_open(all.workers[0], &address, NULL, &endpoint),
                    PLAIT_ERR_INVALID, "address");
    }
    for (uint64_t seed = 0; seed < 100; seed++) {
        fill(&address, sizeof address, seed);
        CHECK_ERROR(plait_endpoint_open(all.workers[0], &address, NULL, &endpoint),
                    PLAIT_ERR_INVALID, "address");
    }
    CHECK_STATUS(plait_endpoint_open(all.workers[0], NULL, NULL, &endpoint), PLAIT_ERR_INVALID);
    crowd_destroy(&all);
}

int main(int argc, char **argv)
{
    static const test_case cases[] = {
        BY_EACH_PATH(a_large_first_message_arrives_before_a_small_second),
        PAIRED(a_first_message_wakes_a_sleeping_stranger),
        PAIRED(a_first_message_waits_for_a_peer_that_is_busy),
        ALONE(both_sides_connect_at_once),
        ALONE(two_processes_connect_at_once),
        ALONE(one_worker_serves_many_peers),
        ALONE(an_address_has_one_endpoint),
        ALONE(a_wrong_key_is_refused_and_harms_nobody),
        ALONE(a_key_can_be_set_after_a_peer_has_called),
        ALONE(bytes_that_are_no_address_are_refused),
    };
    return run_cases(cases, COUNT(cases), argc, argv);
}
