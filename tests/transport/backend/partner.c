/* Partners: forked processes that keep their rail going, and run the jobs sent to them. */
#include "checker.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* A partner has nothing to add when its case has failed or been skipped. */
static void require_other(bool is_there)
{
    if (!is_there && self.id != SUBJECT)
        _exit(0);
    REQUIRE(is_there, "a partner has gone");
}

static struct job take_job(int socket)
{
    struct job job;
    while (!side_step(socket, -1)) {
    }
    require_other(recv(socket, &job, sizeof job, 0) == sizeof job);
    return job;
}

static void give_job(int socket, const struct job *job)
{
    require_other(send(socket, job, sizeof *job, MSG_NOSIGNAL) == sizeof *job);
}

__attribute__((noreturn)) static void serve(int socket)
{
    for (struct job job = take_job(socket); job.run; job = take_job(socket)) {
        job.run(&job);
        give_job(socket, &job);
    }
    side_close();
    exit(0);
}

/* The subject may be waiting for a packet, and would otherwise do so until the time limit. */
static void notice_failure(int number, siginfo_t *child, void *context)
{
    (void)number, (void)context;
    static const char crashed[] = "    wrong: a partner crashed\n";
    if (child->si_code == CLD_EXITED ? child->si_status == 0 : child->si_status == SIGKILL)
        return;
    if (child->si_code != CLD_EXITED && write(STDERR_FILENO, crashed, sizeof crashed - 1) < 0)
        _exit(1);
    _exit(1);
}

struct partner partner_fork(int id)
{
    struct sigaction action = {.sa_sigaction = notice_failure,
                               .sa_flags = SA_SIGINFO | SA_RESTART | SA_NOCLDSTOP};
    int sockets[2];
    sigaction(SIGCHLD, &action, NULL);
    REQUIRE(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, sockets) == 0, "cannot make a socket pair");
    pid_t pid = fork();
    REQUIRE(pid >= 0, "cannot fork");
    close(sockets[pid == 0 ? 0 : 1]);
    if (pid > 0)
        return (struct partner){.id = id, .socket = sockets[0], .pid = pid};
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    self.id = id;
    serve(sockets[1]);
}

void partner_tell(const struct partner *partner, struct job job)
{
    give_job(partner->socket, &job);
}

struct job partner_await(const struct partner *partner)
{
    return take_job(partner->socket);
}

struct job partner_ask(const struct partner *partner, struct job job)
{
    partner_tell(partner, job);
    return partner_await(partner);
}

static void job_open(struct job *job)
{
    side_open();
    job->address.bytes = self.info.address_bytes;
    memcpy(job->address.data, self.info.address, self.info.address_bytes);
}

static void job_connect(struct job *job)
{
    side_connect(SUBJECT, &job->address);
}

void partner_meet(const struct partner *partner)
{
    struct job ours = {.run = job_connect};
    partner_tell(partner, (struct job){.run = job_open});
    job_open(&ours);
    struct job theirs = partner_await(partner);
    side_connect(partner->id, &theirs.address);
    partner_ask(partner, ours);
}

void job_send(struct job *job)
{
    for (size_t i = 0; i < job->count; i++)
        side_send(SUBJECT, job->bytes);
    job->count = self.links[SUBJECT].sent;
}

void job_await_packets(struct job *job)
{
    side_await_packets(SUBJECT, job->count);
}

void partner_exchange(const struct partner *partner, size_t count, size_t payload_bytes)
{
    /* As in plait, one side speaks first. Some providers lose a connection that both begin. */
    if (self.links[partner->id].sent == 0 && self.links[partner->id].received == 0) {
        side_send(partner->id, 0);
        partner_ask(partner, (struct job){.run = job_await_packets, .count = 1});
    }
    partner_tell(partner, (struct job){.run = job_send, .count = count, .bytes = payload_bytes});
    for (size_t i = 0; i < count; i++)
        side_send(partner->id, payload_bytes);
    side_await_packets(partner->id, partner_await(partner).count);
    partner_ask(partner,
                (struct job){.run = job_await_packets, .count = self.links[partner->id].sent});
}

static int await_change(const struct partner *partner, int options)
{
    int status = 0;
    REQUIRE(waitpid(partner->pid, &status, options) == partner->pid, "cannot wait for a partner");
    return status;
}

void partner_freeze(const struct partner *partner)
{
    kill(partner->pid, SIGSTOP);
    await_change(partner, WUNTRACED);
}

void partner_thaw(const struct partner *partner)
{
    kill(partner->pid, SIGCONT);
}

void partner_kill(const struct partner *partner)
{
    self.links[partner->id].may_fail = true;
    kill(partner->pid, SIGKILL);
    await_change(partner, 0);
}

/* This side makes no progress meanwhile, since `close` may not wait for it. */
void partner_dismiss(const struct partner *partner)
{
    side_disconnect(partner->id);
    partner_tell(partner, (struct job){.run = NULL});
    REQUIRE(await_change(partner, 0) == 0, "a partner failed while closing its rail");
}
