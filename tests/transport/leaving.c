/* Destroying a worker, and forking while one runs. */
#include "harness/harness.h"

#include <poll.h>
#include <sys/wait.h>

enum { LEAVER = 1, MESSAGES = 200 };

static size_t size_of(size_t message)
{
    return typical_sizes[message % 50 == 49 ? 5 : message % 5];
}

static void destroying_delivers_what_was_sent(side *self)
{
    if (self->rank != LEAVER) {
        await_cue(self);
        for (size_t i = 0; i < MESSAGES; i++)
            receive_filled(self, size_of(i), 1);
        CHECK_STATUS(plait_tag_probe(self->worker, self->peer, TAG(1), &(plait_envelope){0}, NULL),
                     PLAIT_ERR_PEER);
        CHECK_EQUAL(plait_endpoint_state(self->peer), PLAIT_PEER_LEFT);
        return;
    }
    outcome sent = {0};
    void *data = filled(LARGE, 1);
    for (size_t i = 0; i < MESSAGES; i++)
        CHECK_OK(plait_tag_send(self->peer, data, size_of(i), TAG(1), RECORD(&sent)));
    give_cue(self);
    destroy_worker(self);
    CHECK(sent.calls == MESSAGES && sent.status == PLAIT_OK);
    free(data);
}

static void messages_outlive_a_sender_that_has_left(side *self)
{
    shake_hands(self);
    if (self->rank == LEAVER) {
        await_cue(self);
        send_filled(self, 8, 1);
        send_filled(self, 5000, 2);
        destroy_worker(self);
        return;
    }
    give_cue(self);
    if (over_network()) /* where the sender waits for us to confirm receipt */
        serve_until_cue(self);
    await_exit(self);
    receive_filled(self, 5000, 2);
    receive_filled(self, 8, 1);
    CHECK_ERROR(plait_tag_probe(self->worker, self->peer, TAG(1), &(plait_envelope){0}, NULL),
                PLAIT_ERR_PEER, "the peer");
    CHECK_EQUAL(plait_endpoint_state(self->peer), PLAIT_PEER_LEFT);
}

static void strangers_leave_with_unmatched_sends(side *self)
{
    outcome sent = {0}, received = {0};
    void *data = blank(LARGE);
    CHECK_OK(plait_tag_recv(self->worker, NULL, NULL, 0, TAG(2), NULL, RECORD(&received)));
    for (size_t i = 0; i < COUNT(typical_sizes); i++)
        CHECK_OK(plait_tag_send(self->peer, data, typical_sizes[i], TAG(1), RECORD(&sent)));
    destroy_worker(self);
    CHECK(received.calls == 1 && received.status == PLAIT_ERR_CANCELED);
    CHECK_EQUAL(sent.calls, COUNT(typical_sizes));
    free(data);
}

static void acquaintances_leave_with_unmatched_sends(side *self)
{
    shake_hands(self);
    strangers_leave_with_unmatched_sends(self);
}

static void destroying_gives_up_after_its_timeout(side *self)
{
    shake_hands(self);
    void *data = blank(LARGE);
    if (self->rank == LEAVER) {
        outcome sent = {0};
        CHECK_OK(plait_tag_send(self->peer, data, LARGE, TAG(1), RECORD(&sent)));
        CHECK_STATUS(plait_worker_destroy(self->worker, PLAIT_WITH(.timeout = 0.02)),
                     PLAIT_ERR_TIMEOUT);
        CHECK(sent.calls == 1 && sent.status != PLAIT_OK);
        self->worker = NULL;
        fill(data, LARGE, 1); /* ours again, and the peer must not read it */
        give_cue(self);
        await_cue(self);
    } else {
        await_cue(self);
        CHECK_STATUS(plait_tag_recv(self->worker, self->peer, data, LARGE, TAG(1), NULL, NULL),
                     PLAIT_ERR_PEER);
    }
    free(data);
}

static void destroying_leaves_nothing_behind(void)
{
    size_t descriptors = count_descriptors(), mappings = count_mappings("memfd:");
    for (int round = 0; round < repeats(10); round++) {
        void *memory;
        plait_request *forgotten;
        crowd all = crowd_create(3, NULL);
        CHECK_OK(plait_worker_alloc(all.workers[0], MIB, &memory));
        crowd_flush(&all, 0, 1);
        CHECK_OK(plait_tag_send(crowd_endpoint(&all, 0, 1), memory, 5000, TAG(1), NULL));
        crowd_flush(&all, 0, 1);
        CHECK_OK(plait_tag_recv(all.workers[2], crowd_endpoint(&all, 2, 0), NULL, 0, TAG(1), NULL,
                                PLAIT_WITH(.request = &forgotten)));
        crowd_destroy(&all);
    }
    CHECK_EQUAL(count_descriptors(), descriptors);
    CHECK_EQUAL(count_mappings("memfd:"), mappings);
}

static void a_forked_child_comes_and_goes_unnoticed(side *self)
{
    int status;
    void *shared;
    CHECK_OK(plait_worker_alloc(self->worker, MIB, &shared));
    shake_hands(self);
    /* libfabric and UCX leave their own epoll sets open across exec. */
    const char *ours = over_network() ? "memfd" : "memfd|anon_inode";
    pid_t child = fork_child();
    if (child == 0) {
        free(filled(MIB, 1));
        execl("/bin/sh", "sh", "-c", "! ls -l /proc/self/fd/ | grep -E \"$0\"", ours, NULL);
        _exit(EXIT_FAILURE);
    }
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    (self->rank ? send_filled : receive_filled)(self, LARGE, 1);
    CHECK_EQUAL(self->peers_gone, 0);
}

static void a_forked_child_does_not_hide_that_its_parent_left(side *self)
{
    shake_hands(self);
    if (self->rank != LEAVER) {
        CHECK_STATUS(plait_tag_probe(self->worker, self->peer, TAG(1), &(plait_envelope){0}, NULL),
                     PLAIT_ERR_PEER);
        CHECK_EQUAL(plait_endpoint_state(self->peer), PLAIT_PEER_LEFT);
        CHECK_OK(plait_endpoint_close(self->peer));
        return;
    }
    if (fork_child() == 0)
        pause();
    await_sleep(self->other);
    destroy_worker(self);
    await_cue(self);
}

static void a_forked_child_does_not_keep_a_destroyed_worker_reachable(side *self)
{
    if (self->rank != LEAVER) {
        await_cue(self);
        CHECK_STATUS(plait_tag_send(self->peer, NULL, 0, TAG(1), NULL), PLAIT_ERR_PEER);
        return;
    }
    if (fork_child() == 0)
        pause();
    destroy_worker(self);
    give_cue(self);
    await_cue(self);
}

/* An epoll set keeps a closed descriptor for as long as a child holds a copy. */
static void a_forked_child_does_not_leave_the_worker_restless(void)
{
    crowd all = crowd_create(2, NULL);
    crowd_flush(&all, 0, 1);
    if (fork_child() == 0)
        pause();
    plait_endpoint *back = crowd_endpoint(&all, 1, 0);
    CHECK_OK(plait_endpoint_close(crowd_endpoint(&all, 0, 1)));
    while (plait_endpoint_state(back) != PLAIT_PEER_LEFT)
        crowd_progress(&all);
    CHECK_OK(plait_endpoint_close(back));
    for (size_t i = 0; i < all.size; i++) {
        struct pollfd source = {.fd = plait_worker_fd(all.workers[i]), .events = POLLIN};
        while (plait_worker_arm(all.workers[i]) == 0 || poll(&source, 1, 0) > 0)
            plait_worker_progress(all.workers[i]);
    }
    crowd_destroy(&all);
}

int main(int argc, char **argv)
{
    static const test_case cases[] = {
        BY_EACH_PATH(destroying_delivers_what_was_sent),
        PAIRED(messages_outlive_a_sender_that_has_left),
        PAIRED(strangers_leave_with_unmatched_sends),
        PAIRED(acquaintances_leave_with_unmatched_sends),
        BY_EACH_PATH(destroying_gives_up_after_its_timeout),
        ALONE(destroying_leaves_nothing_behind),
        PAIRED(a_forked_child_comes_and_goes_unnoticed),
        PAIRED(a_forked_child_does_not_hide_that_its_parent_left),
        PAIRED(a_forked_child_does_not_keep_a_destroyed_worker_reachable),
        ALONE(a_forked_child_does_not_leave_the_worker_restless),
    };
    return run_cases(cases, COUNT(cases), argc, argv);
}
