/* A peer is killed at each phase. The survivor gets PLAIT_ERR_PEER, and never wrong data. */
#include "harness/harness.h"

#include <poll.h>
#include <signal.h>
#include <time.h>

enum { SURVIVOR = 0 };

/* How the victim lives and dies. Each is set before the pair starts. */
static struct scene {
    bool leaves_child;
    bool shared_memory;
    size_t bytes;
    double lifetime;
} scene;

/* The child inherits every descriptor, and outlives the victim until the survivor has finished. */
static void prepare(side *self)
{
    self->other_is_doomed = true;
    if (self->rank == SURVIVOR || !scene.leaves_child || fork() != 0)
        return;
    poll(&(struct pollfd){.fd = self->channel, .events = POLLRDHUP}, 1, -1);
    _exit(EXIT_SUCCESS);
}

static _Noreturn void die(void)
{
    raise(SIGKILL);
    abort();
}

static void die_soon(void)
{
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
    struct itimerspec when = {.it_value.tv_nsec = (long)(scene.lifetime * 1e9)};
    CHECK_EQUAL(timer_create(CLOCK_MONOTONIC, &event, &timer), 0);
    CHECK_EQUAL(timer_settime(timer, 0, &when, NULL), 0);
}

static void *allocate(side *self, size_t bytes)
{
    void *data;
    if (!scene.shared_memory)
        return blank(bytes);
    CHECK_OK(plait_worker_alloc(self->worker, bytes, &data));
    return data;
}

static void release(void *data)
{
    if (!scene.shared_memory)
        free(data);
}

static void check_gone(side *self, plait_peer_state state)
{
    CHECK_ERROR(plait_tag_send(self->peer, NULL, 0, TAG(9), NULL), PLAIT_ERR_PEER, "the peer");
    CHECK_ERROR(plait_am_send(self->peer, 0, NULL, 0, NULL), PLAIT_ERR_PEER, "the peer");
    CHECK_STATUS(plait_tag_recv(self->worker, self->peer, NULL, 0, TAG(9), NULL, NULL),
                 PLAIT_ERR_PEER);
    CHECK_STATUS(plait_tag_probe(self->worker, self->peer, TAG(9), &(plait_envelope){0}, NULL),
                 PLAIT_ERR_PEER);
    CHECK_EQUAL(plait_endpoint_state(self->peer), state);
    while (plait_worker_progress(self->worker) > 0) {
    }
    CHECK_EQUAL(self->peers_gone, 1);
    CHECK_OK(plait_endpoint_close(self->peer));
}

static void dies_before_connecting(side *self)
{
    prepare(self);
    if (self->rank != SURVIVOR)
        die();
    await_exit(self);
    check_gone(self, PLAIT_PEER_UNREACHABLE);
}

static void dies_without_answering_the_call(side *self)
{
    plait_request *request;
    prepare(self);
    if (self->rank != SURVIVOR) {
        await_cue(self);
        die();
    }
    CHECK_OK(plait_tag_send(self->peer, NULL, 0, TAG(1), PLAIT_WITH(.request = &request)));
    give_cue(self);
    CHECK_STATUS(plait_wait(request), PLAIT_ERR_PEER);
    check_gone(self, PLAIT_PEER_UNREACHABLE);
}

static void dies_while_the_survivor_sleeps(side *self)
{
    shake_hands(self);
    prepare(self);
    if (self->rank != SURVIVOR) {
        await_cue(self);
        await_sleep(self->other);
        die();
    }
    plait_request *requests[3], *from_anyone;
    plait_status statuses[3];
    CHECK_OK(plait_tag_recv(self->worker, NULL, NULL, 0, TAG(1), NULL,
                            PLAIT_WITH(.request = &from_anyone)));
    CHECK_OK(plait_tag_recv(self->worker, self->peer, NULL, 0, TAG(1), NULL,
                            PLAIT_WITH(.request = &requests[0])));
    CHECK_OK(plait_tag_probe(self->worker, self->peer, TAG(1), &(plait_envelope){0},
                             PLAIT_WITH(.request = &requests[1])));
    CHECK_OK(plait_tag_send(self->peer, NULL, 0, TAG(1),
                            PLAIT_WITH(.request = &requests[2], .flags = PLAIT_SYNCHRONOUS)));
    CHECK_OK(plait_cancel(requests[2])); /* the answer never comes */
    give_cue(self);
    CHECK_ERROR(plait_wait_all(requests, 3, statuses), PLAIT_ERR_PEER, "the peer");
    CHECK(statuses[1] == PLAIT_ERR_PEER && statuses[2] != PLAIT_OK);
    check_gone(self, PLAIT_PEER_LOST);
    CHECK_OK(plait_cancel(from_anyone));
    CHECK_STATUS(plait_wait(from_anyone), PLAIT_ERR_CANCELED);
}

static void dies_after_announcing(side *self)
{
    plait_request *request;
    void *data = allocate(self, LARGE);
    shake_hands(self);
    prepare(self);
    if (self->rank != SURVIVOR) {
        send_filled(self, 8, 1);
        send_filled(self, 5000, 2);
        CHECK_OK(plait_tag_send(self->peer, data, LARGE, TAG(3), PLAIT_WITH(.request = &request)));
        if (over_network()) /* where what has not arrived by the death may be lost */
            serve_until_cue(self);
        die();
    }
    if (over_network()) {
        CHECK_OK(plait_tag_probe(self->worker, self->peer, TAG(3), &(plait_envelope){0}, NULL));
        give_cue(self);
    }
    await_exit(self);
    CHECK_STATUS(plait_tag_probe(self->worker, self->peer, TAG(9), &(plait_envelope){0}, NULL),
                 PLAIT_ERR_PEER);
    CHECK_STATUS(plait_tag_recv(self->worker, self->peer, data, LARGE, TAG(3), NULL, NULL),
                 PLAIT_ERR_PEER);
    receive_filled(self, 5000, 2);
    receive_filled(self, 8, 1);
    check_gone(self, PLAIT_PEER_LOST);
    release(data);
}

static plait_status stream(side *self, void *data, bool sending)
{
    for (uint64_t round = 0;; round++) {
        if (sending)
            fill(data, scene.bytes, round);
        plait_status status = sending ? plait_tag_send(self->peer, data, scene.bytes, TAG(1), NULL)
                                      : plait_tag_recv(self->worker, self->peer, data, scene.bytes,
                                                       TAG(1), NULL, NULL);
        if (status != PLAIT_OK)
            return status;
        if (!sending)
            CHECK_FILLED(data, scene.bytes, round);
    }
}

static void dies_in_a_stream(side *self, bool victim_sends)
{
    void *data = allocate(self, scene.bytes);
    shake_hands(self);
    prepare(self);
    if (self->rank != SURVIVOR)
        die_soon();
    bool sending = (self->rank != SURVIVOR) == victim_sends;
    CHECK_ERROR(stream(self, data, sending), PLAIT_ERR_PEER, "the peer");
    check_gone(self, PLAIT_PEER_LOST);
    release(data);
}

static void dies_sending(side *self)
{
    dies_in_a_stream(self, true);
}

static void dies_receiving(side *self)
{
    dies_in_a_stream(self, false);
}

static void never_run(void *context, plait_endpoint *from, const void *data, size_t bytes)
{
    (void)context, (void)from, (void)data;
    FAIL("a handler ran on part of a message of %zu bytes", bytes);
}

static void dies_halfway_through_an_active_message(side *self)
{
    plait_request *request;
    shake_hands(self);
    prepare(self);
    if (self->rank != SURVIVOR) {
        await_cue(self);
        CHECK_OK(plait_am_send(self->peer, 0, blank(PLAIT_AM_MAX_BYTES), PLAIT_AM_MAX_BYTES,
                               PLAIT_WITH(.request = &request)));
        die();
    }
    CHECK_OK(plait_am_register(self->worker, 0, never_run, NULL));
    give_cue(self);
    await_exit(self);
    CHECK_STATUS(plait_tag_probe(self->worker, self->peer, TAG(9), &(plait_envelope){0}, NULL),
                 PLAIT_ERR_PEER);
    check_gone(self, PLAIT_PEER_LOST);
}

static void run_scenes(void (*script)(side *self))
{
    static const char *const settings[] = {"", "", "cma=off", "eager_limit=8k spin=0"};
    for (int variant = 0; variant < 8; variant += over_network() ? 3 : 1) {
        scene.leaves_child = variant % 2;
        scene.shared_memory = variant / 2 == 1;
        scene.lifetime = 0.002 + (over_network() ? 0.003 : 0.0007) * variant;
        size_t descriptors = count_descriptors();
        run_pair(script, settings[variant / 2]);
        /* libfabric's TCP forgets the socket of a caller that died before it had said who it is. */
        check_descriptors(descriptors + (over("ofi") && !over("strict")));
    }
}

static void a_peer_dies_before_the_connection(void)
{
    run_scenes(dies_before_connecting);
    run_scenes(dies_without_answering_the_call);
}

static void a_peer_dies_while_idle(void)
{
    run_scenes(dies_while_the_survivor_sleeps);
}

static void whole_messages_outlive_their_sender_and_others_do_not(void)
{
    run_scenes(dies_after_announcing);
    run_scenes(dies_halfway_through_an_active_message);
}

static void a_peer_dies_in_mid_transfer(void)
{
    static const size_t sizes[] = {8, 50000, 3 * MIB};
    for (size_t i = 0; i < COUNT(sizes); i++) {
        scene.bytes = sizes[i];
        run_scenes(dies_sending);
        run_scenes(dies_receiving);
    }
}

int main(int argc, char **argv)
{
    static const test_case cases[] = {
        ALONE(a_peer_dies_before_the_connection),
        ALONE(a_peer_dies_while_idle),
        ALONE(whole_messages_outlive_their_sender_and_others_do_not),
        ALONE(a_peer_dies_in_mid_transfer),
    };
    return run_cases(cases, COUNT(cases), argc, argv);
}
