/* Completion queues. Reading one is the only thing that makes progress. */
#include "strict.h"

#include <errno.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum { STRANGE_PROVIDER_ERROR = 4242 };

static const size_t entry_bytes[] = {
    [FI_CQ_FORMAT_CONTEXT] = sizeof(struct fi_cq_entry),
    [FI_CQ_FORMAT_MSG] = sizeof(struct fi_cq_msg_entry),
    [FI_CQ_FORMAT_DATA] = sizeof(struct fi_cq_data_entry),
    [FI_CQ_FORMAT_TAGGED] = sizeof(struct fi_cq_tagged_entry),
};

static bool feeds(const struct endpoint *ep, const struct cq *cq)
{
    return ep->is_enabled && (ep->transmit.cq == cq || ep->receive.cq == cq);
}

/* As with a completion channel, the descriptor then stays readable until the next fi_trywait. */
void cq_wake(struct cq *cq)
{
    if (cq->is_armed)
        eventfd_write(cq->latch_fd, 1);
    cq->is_armed = false;
}

/* Any completion may overtake the others, but for the one that releases a multi-receive buffer. */
void cq_add(struct cq *cq, const struct completion *completion)
{
    REQUIRE(cq->count < cq->size || cq->domain->guards_queues, "CQ overrun",
            "a queue of %zu completions is too small for its endpoints", cq->size);
    struct completion *copy = zeroed(sizeof *copy);
    *copy = *completion;
    if (!(copy->flags & FI_MULTI_RECV) && one_in(cq->domain, 3))
        list_insert_after(&cq->completions, &copy->node);
    else
        list_append(&cq->completions, &copy->node);
    cq->count++;
    copy->ep->unread_receives += (copy->flags & (FI_RECV | FI_MULTI_RECV)) != 0;
    cq_wake(cq);
}

static void consume(struct cq *cq, struct completion *completion)
{
    completion->ep->unread_receives -= (completion->flags & (FI_RECV | FI_MULTI_RECV)) != 0;
    if (completion->releases)
        operation_release(completion->releases);
    list_remove(&completion->node);
    cq->count--;
    free(completion);
}

static struct completion *first_of(struct cq *cq)
{
    return cq->count ? OWNER(cq->completions.next, completion, node) : NULL;
}

/* Fields that the specification leaves undefined hold junk, and flags come with company. */
static struct fi_cq_tagged_entry entry_of(struct cq *cq, const struct completion *completion)
{
    struct fi_cq_tagged_entry entry;
    memset(&entry, JUNK, sizeof entry);
    entry.op_context = completion->context;
    entry.flags = completion->flags;
    if (completion->flags & FI_RECV)
        entry.len = completion->bytes;
    if (completion->buffer)
        entry.buf = completion->buffer;
    if (completion->flags != FI_MULTI_RECV && one_in(cq->domain, 2))
        entry.flags |= completion->flags & FI_RECV ? FI_REMOTE_CQ_DATA : FI_COMPLETION;
    return entry;
}

static ssize_t read_entries(struct fid_cq *fid, void *entries, size_t most)
{
    struct cq *cq = OWNER(fid, cq, fid);
    size_t count = 0, bytes = entry_bytes[cq->format];
    ENTER(cq->domain);
    list_for_each (node, &cq->domain->endpoints)
        if (feeds(OWNER(node, endpoint, node), cq))
            endpoint_progress(OWNER(node, endpoint, node));

    for (struct completion *next; count < most && (next = first_of(cq)) && !next->error;) {
        struct fi_cq_tagged_entry entry = entry_of(cq, next);
        memcpy((char *)entries + count++ * bytes, &entry, bytes);
        consume(cq, next);
        if (one_in(cq->domain, 8)) /* a short read does not mean that the queue is empty */
            break;
    }
    if (count > 0)
        return (ssize_t)count;
    return cq->count && first_of(cq)->error ? -FI_EAVAIL : -FI_EAGAIN;
}

static ssize_t read_error(struct fid_cq *fid, struct fi_cq_err_entry *entry, uint64_t flags)
{
    struct cq *cq = OWNER(fid, cq, fid);
    ENTER(cq->domain);
    struct completion *failure = first_of(cq);
    (void)flags;
    if (!failure || !failure->error)
        return -FI_EAGAIN;
    REQUIRE(entry->err_data_size == 0 || (entry->err_data && entry->err_data != cq->detail),
            "err_data_size", "it is an input, and was not reset");
    if (entry->err_data_size == 0 || entry->err_data_size > sizeof cq->detail) {
        entry->err_data = entry->err_data_size ? entry->err_data : cq->detail;
        entry->err_data_size = sizeof cq->detail;
    }
    snprintf(entry->err_data, entry->err_data_size, "%s", failure->detail);
    entry->op_context = failure->context;
    entry->flags = failure->flags;
    entry->len = failure->bytes;
    entry->buf = failure->buffer;
    entry->olen = failure->lost_bytes;
    entry->err = failure->error;
    entry->prov_errno = STRANGE_PROVIDER_ERROR;
    consume(cq, failure);
    return 1;
}

static const char *explain(struct fid_cq *fid, int error, const void *detail, char *text,
                           size_t size)
{
    const char *explanation = detail ? detail : "no detail";
    (void)fid, (void)error;
    if (text && size)
        snprintf(text, size, "%s", explanation);
    return explanation;
}

static void watch(struct cq *cq, int fd)
{
    struct epoll_event event = {.events = EPOLLIN};
    REQUIRE(epoll_ctl(cq->wait_fd, EPOLL_CTL_ADD, fd, &event) == 0 || errno == EEXIST, "resources",
            "epoll_ctl: %m");
}

/* An endpoint wakes nobody until it has been through here. */
static int arm(struct cq *cq)
{
    eventfd_t ignored;
    ENTER(cq->domain);
    REQUIRE(cq->wait_fd >= 0, "fi_trywait", "the queue has no wait object");
    if (cq->count > 0 || one_in(cq->domain, 16))
        return -FI_EAGAIN;
    list_for_each (node, &cq->domain->endpoints) {
        struct endpoint *ep = OWNER(node, endpoint, node);
        if (feeds(ep, cq) && endpoint_has_work(ep))
            return -FI_EAGAIN;
        if (feeds(ep, cq))
            watch(cq, ep->events);
    }
    eventfd_read(cq->latch_fd, &ignored);
    cq->is_armed = true;
    return 0;
}

int cq_trywait(struct fid_fabric *fabric, struct fid **fids, int count)
{
    int result = 0;
    (void)fabric;
    for (int i = 0; i < count && result == 0; i++) {
        REQUIRE(fids[i]->fclass == FI_CLASS_CQ, "fi_trywait", "it takes only queues");
        result = arm(OWNER(fids[i], cq, fid.fid));
    }
    return result;
}

void cq_unbind(struct cq *cq, const struct endpoint *ep)
{
    list_for_each (node, &cq->completions)
        if (OWNER(node, completion, node)->ep == ep)
            consume(cq, OWNER(node, completion, node));
    if (cq->wait_fd >= 0)
        epoll_ctl(cq->wait_fd, EPOLL_CTL_DEL, ep->events, NULL);
    cq->bindings--;
}

static int control_cq(struct fid *fid, int command, void *argument)
{
    struct cq *cq = OWNER(fid, cq, fid.fid);
    if (command == FI_GETWAITOBJ)
        *(enum fi_wait_obj *)argument = cq->wait_fd < 0 ? FI_WAIT_NONE : FI_WAIT_FD;
    else if (command == FI_GETWAIT && cq->wait_fd >= 0)
        *(int *)argument = cq->wait_fd;
    else
        return -FI_ENOSYS;
    return 0;
}

static int close_cq(struct fid *fid)
{
    struct cq *cq = OWNER(fid, cq, fid.fid);
    ENTER(cq->domain);
    REQUIRE(cq->bindings == 0, "close order", "a queue was closed before its endpoints");
    if (cq->wait_fd >= 0) {
        close(cq->wait_fd);
        close(cq->latch_fd);
    }
    cq->domain->children--;
    free(cq);
    return 0;
}

static bool open_wait_object(struct cq *cq)
{
    cq->wait_fd = epoll_create1(EPOLL_CLOEXEC);
    if (cq->wait_fd < 0)
        return false;
    cq->latch_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (cq->latch_fd < 0) {
        close(cq->wait_fd);
        return false;
    }
    watch(cq, cq->latch_fd);
    return true;
}

int cq_open(struct fid_domain *domain, struct fi_cq_attr *attr, struct fid_cq **out, void *context)
{
    static struct fi_ops base = {.size = sizeof base, .close = close_cq, .control = control_cq};
    static struct fi_ops_cq ops = {
        .size = sizeof ops, .read = read_entries, .readerr = read_error, .strerror = explain};
    struct domain *owner = OWNER(domain, domain, fid);
    if (attr->wait_obj != FI_WAIT_NONE && (attr->wait_obj != FI_WAIT_FD || !owner->is->has_wait_fd))
        return -FI_ENOSYS;
    struct cq *cq = zeroed(sizeof *cq);
    cq->wait_fd = cq->latch_fd = -1;
    if (attr->wait_obj == FI_WAIT_FD && !open_wait_object(cq)) {
        free(cq);
        return -FI_EMFILE;
    }
    cq->fid = (struct fid_cq){{FI_CLASS_CQ, context, &base}, &ops};
    cq->domain = owner;
    cq->format = attr->format == FI_CQ_FORMAT_UNSPEC ? FI_CQ_FORMAT_CONTEXT : attr->format;
    cq->size = attr->size ? attr->size : owner->is->transmits + owner->is->receives;
    list_init(&cq->completions);
    owner->children++;
    *out = &cq->fid;
    return 0;
}
