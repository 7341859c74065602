/* Cross-memory attach: data arrives whether the kernel allows it, refuses it or cuts it short. */
#include "harness/harness.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>

/* The library's calls come through the functions below, which count them and can stand in for a
 * kernel that stops short, preempts, or gives a dead process's pid to another. */
static size_t calls, bytes_moved, most_per_call = SIZE_MAX;
static side *pausing;
static bool sender_is_waiting, pid_is_reused;

ssize_t send(int fd, const void *buf, size_t n, int flags)
{
    ssize_t sent = sendto(fd, buf, n, flags, NULL, 0);
    if (sender_is_waiting)
        await_exit(pausing);
    return sent;
}

static ssize_t move(long call, pid_t pid, const struct iovec *local, unsigned long local_count,
                    const struct iovec *remote, unsigned long remote_count)
{
    struct iovec clipped[8];
    size_t allowed = most_per_call;
    CHECK(local_count <= COUNT(clipped));
    for (size_t i = 0; i < local_count; i++) {
        clipped[i] = local[i];
        clipped[i].iov_len = local[i].iov_len < allowed ? local[i].iov_len : allowed;
        allowed -= clipped[i].iov_len;
    }
    pid = pid_is_reused ? getpid() : pid;
    ssize_t moved = syscall(call, pid, clipped, local_count, remote, remote_count, 0UL);
    calls++;
    bytes_moved += moved > 0 ? (size_t)moved : 0;
    if (pausing && !sender_is_waiting && moved > (ssize_t)KIB) {
        give_cue(pausing);
        await_cue(pausing);
        await_sleep(pausing->other);
        sender_is_waiting = true;
    }
    return moved;
}

ssize_t process_vm_readv(pid_t pid, const struct iovec *lvec, unsigned long liovcnt,
                         const struct iovec *rvec, unsigned long riovcnt, unsigned long flags)
{
    (void)flags;
    return move(SYS_process_vm_readv, pid, lvec, liovcnt, rvec, riovcnt);
}

ssize_t process_vm_writev(pid_t pid, const struct iovec *lvec, unsigned long liovcnt,
                          const struct iovec *rvec, unsigned long riovcnt, unsigned long flags)
{
    (void)flags;
    return move(SYS_process_vm_writev, pid, lvec, liovcnt, rvec, riovcnt);
}

/* As a container's profile does, from now on and for this process. */
static void refuse_cross_memory(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_writev, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
    };
    struct sock_fprog filter = {.len = COUNT(rules), .filter = rules};
    CHECK_EQUAL(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
    CHECK_EQUAL(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter), 0);
}

static void need_cross_memory_and_seccomp(void)
{
    need_cross_memory();
    if (prctl(PR_GET_SECCOMP) < 0)
        check_skip("this kernel has no seccomp");
}

/* The sender stays away until the receiver has begun, which is when attaching is worth it. */
static void transfer(side *self, bool sending, size_t bytes)
{
    plait_request *request;
    void *data = sending ? filled(bytes, bytes) : blank(bytes);
    if (sending) {
        CHECK_OK(plait_tag_send(self->peer, data, bytes, TAG(1), PLAIT_WITH(.request = &request)));
        await_cue(self);
    } else {
        CHECK_OK(plait_tag_probe(self->worker, self->peer, TAG(1), &(plait_envelope){0}, NULL));
        CHECK_OK(plait_tag_recv(self->worker, self->peer, data, bytes, TAG(1), NULL,
                                PLAIT_WITH(.request = &request)));
        plait_worker_progress(self->worker);
        give_cue(self);
    }
    CHECK_OK(plait_wait(request));
    CHECK_FILLED(data, bytes, bytes);
    free(data);
}

static void exchange(side *self)
{
    static const size_t sizes[] = {300007, 2 * MIB + 1};
    shake_hands(self);
    for (size_t i = 0; i < 2 * COUNT(sizes); i++)
        transfer(self, (int)(i % 2) == self->rank, sizes[i / 2]);
}

static unsigned refused_ranks; /* a bit for each */

static void refused_from_now_on(side *self)
{
    bool refused = refused_ranks >> self->rank & 1;
    if (refused)
        refuse_cross_memory();
    calls = 0;
    exchange(self);
    exchange(self);
    CHECK(refused ? calls == 1 : calls > 1); /* a refusal is remembered */
}

static void refused_after_it_worked(side *self)
{
    exchange(self);
    CHECK(bytes_moved > KIB);
    refused_from_now_on(self);
}

/* A filter stays for good, so each pair gets a process of its own. */
static void run_refusing(void (*script)(side *self), const char *settings)
{
    need_cross_memory_and_seccomp();
    for (refused_ranks = 1; refused_ranks <= 3; refused_ranks++) {
        int status;
        pid_t child = fork_child();
        if (child == 0) {
            run_pair(script, settings);
            exit(EXIT_SUCCESS);
        }
        CHECK(waitpid(child, &status, 0) == child && status == 0);
    }
}

static void data_arrives_when_it_is_refused(void)
{
    run_refusing(refused_from_now_on, "transport=shm cma=auto");
    run_refusing(refused_after_it_worked, "transport=shm cma=auto");
}

static void fail_the_receive(side *self)
{
    void *data = blank(LARGE);
    refuse_cross_memory();
    if (self->rank == 0)
        CHECK_OK(plait_tag_send(self->peer, data, LARGE, TAG(1), NULL));
    else
        CHECK_ERROR(plait_tag_recv(self->worker, self->peer, data, LARGE, TAG(1), NULL, NULL),
                    PLAIT_ERR_DENIED, "cma=auto");
    free(data);
    (self->rank == 0 ? send_filled : receive_filled)(self, 8, 1);
}

static void a_refusal_is_an_error_when_it_was_demanded(void)
{
    need_cross_memory_and_seccomp();
    run_pair(fail_the_receive, "transport=shm cma=on log=error");
}

static void short_transfers_are_resumed(side *self)
{
    most_per_call = 10007;
    exchange(self);
    CHECK(bytes_moved > 2 * MIB);
}

/* The receiver reads a first piece itself, wakes the sender to move the rest, and is preempted
 * until the sender has done that and left. */
static void finish_and_leave_at_once(side *self)
{
    void *data;
    plait_request *request;
    shake_hands(self);
    if (self->rank == 1) {
        data = filled(4 * MIB, 1);
        CHECK_OK(
            plait_tag_send(self->peer, data, 4 * MIB, TAG(1), PLAIT_WITH(.request = &request)));
        await_cue(self);
        give_cue(self);
        CHECK_OK(plait_wait(request));
        destroy_worker(self);
        free(data);
        return;
    }
    CHECK_OK(plait_worker_alloc(self->worker, 4 * MIB, &data));
    pausing = self;
    CHECK_OK(plait_tag_recv(self->worker, self->peer, data, 4 * MIB, TAG(1), NULL, NULL));
    CHECK(sender_is_waiting);
    CHECK_FILLED(data, 4 * MIB, 1);
    sender_is_waiting = false;
    pausing = NULL;
}

static void a_sender_that_has_finished_may_leave_at_once(void)
{
    need_cross_memory();
    run_pair(finish_and_leave_at_once, "transport=shm cma=auto");
}

/* The receiver stands in for a sibling that got the pid: it has other data at the same address. */
static void a_dead_senders_pid_is_not_trusted(side *self)
{
    static char source[LARGE], destination[LARGE];
    plait_request *request;
    exchange(self);
    self->other_is_doomed = true;
    if (self->rank == 1) {
        CHECK_OK(
            plait_tag_send(self->peer, source, LARGE, TAG(2), PLAIT_WITH(.request = &request)));
        serve_until_cue(self);
    }
    CHECK_OK(plait_tag_probe(self->worker, self->peer, TAG(2), &(plait_envelope){0}, NULL));
    kill(self->other, SIGKILL);
    await_exit(self);
    pid_is_reused = true;
    CHECK_STATUS(plait_tag_recv(self->worker, self->peer, destination, LARGE, TAG(2), NULL, NULL),
                 PLAIT_ERR_PEER);
}

static void it_is_never_tried_when_off(side *self)
{
    exchange(self);
    CHECK_EQUAL(calls, 0);
}

static void shared_memory_does_not_need_it(side *self)
{
    void *data;
    CHECK_OK(plait_worker_alloc(self->worker, LARGE, &data));
    fill(data, LARGE, (uint64_t)self->rank);
    if (self->rank == 0)
        CHECK_OK(plait_tag_send(self->peer, data, LARGE, TAG(1), NULL));
    else
        CHECK_OK(plait_tag_recv(self->worker, self->peer, data, LARGE, TAG(1), NULL, NULL));
    CHECK_FILLED(data, LARGE, 0);
    CHECK(bytes_moved < KIB);
}

int main(int argc, char **argv)
{
    static const test_case cases[] = {
        ALONE(data_arrives_when_it_is_refused),
        ALONE(a_refusal_is_an_error_when_it_was_demanded),
        PAIRED_WITH(short_transfers_are_resumed, "transport=shm cma=on"),
        ALONE(a_sender_that_has_finished_may_leave_at_once),
        PAIRED_WITH(a_dead_senders_pid_is_not_trusted, "transport=shm cma=on"),
        PAIRED_WITH(it_is_never_tried_when_off, "transport=shm cma=off"),
        PAIRED_WITH(shared_memory_does_not_need_it, "transport=shm"),
    };
    return run_cases(cases, COUNT(cases), argc, argv);
}
