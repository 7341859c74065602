/* Accesses that need nothing of the owner: copies within the machine, and RDMA. */
#include "memory/registration.h"
#include "window/holder.h"

#include <errno.h>
#include <plait/backend.h>
#include <poll.h>

static void queue(struct access *access, bool (*run)(struct job *job, struct partner *owner))
{
    struct partner *owner = access->lease->owner;
    access->job.run = run;
    partner_queue(owner, &owner->local_work, &access->job);
}

/* Within the machine. Copies are made in progress, so that a thread which does nothing else still
 * hears of recalls and deaths. */

static int cma_setting(const plait_endpoint *owner)
{
    return (int)setting_number(owner->worker->settings, SETTING_CMA);
}

/* Returns 0 or an errno. */
static int move(const struct access *access, size_t bytes)
{
    struct link *link = access->endpoint->link;
    const struct lease *lease = access->lease;
    char *local = access->local + access->moved;
    uint64_t offset = access->span.offset + access->moved;
    if (lease->mapped == NULL)
        return access->writes
                   ? link->backend->ops->write(link, lease->terms.place + offset, local, bytes)
                   : link->backend->ops->read(link, local, lease->terms.place + offset, bytes);
    char *mapped = lease->mapped + offset;
    copy_piece(access->writes ? mapped : local, access->writes ? local : mapped, bytes,
               access->span.bytes);
    return 0;
}

/* An owner that has severed us waits for no release. Returns false if it has: a write has then
 * touched nothing, and what a read has found cannot be trusted. */
static bool move_unless_closed(const struct access *access, size_t bytes, int *error)
{
    struct link *link = access->endpoint->link;
    const struct backend_ops *ops = link->backend->ops;
    if (!access->writes) {
        *error = move(access, bytes);
        return ops->presence(link) != PRESENCE_CLOSED;
    }
    if (!ops->begin_writing(link))
        return false;
    *error = move(access, bytes);
    ops->end_writing(link);
    return true;
}

static COLD void fall_back(struct access *access, struct partner *owner, int error)
{
    /* A dead peer or one bad buffer says nothing about the next access. */
    bool is_refusal = error != ESRCH && error != EFAULT;
    if (is_refusal && cma_setting(owner->endpoint) == CMA_ON) {
        access_fail(access, PLAIT_ERR_DENIED,
                    "cma=on, but cross-memory attach is refused (%s), as Yama and containers do; "
                    "set cma=auto to copy instead",
                    strerror(error));
        return;
    }
    owner->refuses_attach[access->writes] |= is_refusal;
    list_remove(&access->job.in_queue);
    question_start(access);
}

static bool copy(struct job *job, struct partner *owner)
{
    struct access *access = access_of(job);
    size_t bytes = min_size(access->span.bytes - access->moved, JOB_PIECE_BYTES);
    int error = 0;
    access_commit(access);
    if (!move_unless_closed(access, bytes, &error)) {
        list_remove(&job->in_queue); /* the owner's going will fail it */
    } else if (error != 0) {
        fall_back(access, owner, error);
    } else {
        access->moved += bytes;
        if (access->moved == access->span.bytes)
            access_succeed(access);
    }
    return true;
}

static bool start_copying(struct access *access)
{
    const struct lease *lease = access->lease;
    struct partner *owner = lease->owner;
    if (lease->mapped == NULL &&
        (lease->terms.reach != REACH_ADDRESS || owner->refuses_attach[access->writes] ||
         cma_setting(owner->endpoint) == CMA_OFF))
        return false;
    queue(access, copy);
    return true;
}

/* Over a network */

/* Whether an owner's goodbye may have been waiting for long. If so, progress will soon look. */
static bool may_have_missed_news(plait_worker *worker)
{
    nanoseconds now = worker->environment->now();
    if (now - worker->polled_at < NEWS_LASTS || now - worker->windows.quiet_at < NEWS_LASTS)
        return false;
    if (poll(&(struct pollfd){.fd = worker->epoll_fd, .events = POLLIN}, 1, 0) == 0) {
        worker->windows.quiet_at = now;
        return false;
    }
    worker->must_poll = true;
    return true;
}

static bool succeed_after_news(struct job *job, struct partner *owner)
{
    if (may_have_missed_news(owner->endpoint->worker))
        return false;
    access_succeed(access_of(job));
    return true;
}

static void on_transferred(struct rdma *rdma, bool succeeded)
{
    struct access *access = container_of(rdma, struct access, rdma);
    plait_endpoint *owner = access->endpoint;
    access->is_in_network = false;
    if (!succeeded || access->lease->owner == NULL) {
        access_fail_with_peer(access);
        if (endpoint_is_gone(owner))
            endpoint_announce_when_idle(owner);
    } else if (!access->writes && may_have_missed_news(owner->worker)) {
        queue(access, succeed_after_news);
    } else {
        access_succeed(access);
    }
}

static bool start_rdma(struct access *access)
{
    const struct terms *terms = &access->lease->terms;
    plait_worker *worker = access->endpoint->worker;
    struct link *link = access->endpoint->link;
    struct registration *registration =
        registration_acquire(worker, access->local, access->span.bytes,
                             access->writes ? PLAIT_RAIL_SOURCE : PLAIT_RAIL_DESTINATION);
    access->rdma = (struct rdma){.writes = access->writes,
                                 .local = access->local,
                                 .bytes = access->span.bytes,
                                 .registration = registration,
                                 .address = terms->place + access->span.offset,
                                 .key = terms->key,
                                 .key_bytes = terms->key_bytes,
                                 .done = on_transferred};
    if (registration == NULL || !link->backend->ops->start_rdma(link, &access->rdma)) {
        registration_release(worker, registration);
        return false;
    }
    access->registration = registration;
    access->is_in_network = true;
    access_commit(access);
    return true;
}

static bool start_after_news(struct job *job, struct partner *owner)
{
    if (may_have_missed_news(owner->endpoint->worker))
        return false;
    list_remove(&job->in_queue);
    if (!start_rdma(access_of(job)))
        question_start(access_of(job));
    return true;
}

bool direct_start(struct access *access)
{
    const struct terms *terms = &access->lease->terms;
    if (!access->endpoint->is_remote)
        return start_copying(access);
    if (terms->reach != REACH_REGISTERED || (access->writes && terms->owner_fetches))
        return false;
    if (!access->writes || !may_have_missed_news(access->endpoint->worker))
        return start_rdma(access);
    queue(access, start_after_news);
    return true;
}
