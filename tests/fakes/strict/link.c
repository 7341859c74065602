/* The wire: a local socket from each endpoint to each of its peers, which carries requests one way
 * and answers the other. It keeps their order; target.c is what loses it. */
#include "strict.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

enum { SOCKET_TYPE = SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, MOST_ARRIVALS = 64 };

struct frame *frame_create(size_t data_bytes)
{
    struct frame *frame = malloc(sizeof *frame + data_bytes);
    REQUIRE(frame, "resources", "cannot allocate a frame");
    *frame = (struct frame){.data_bytes = data_bytes};
    list_init(&frame->node);
    return frame;
}

static struct sockaddr_un socket_name(const struct address *address)
{
    struct sockaddr_un name = {.sun_family = AF_UNIX};
    snprintf(name.sun_path + 1, sizeof name.sun_path - 1, "fi-strict-%u-%llx", address->process,
             (unsigned long long)address->unique);
    return name;
}

static void watch(struct endpoint *ep, int change, int fd, struct link *link)
{
    struct epoll_event event = {EPOLLIN | (link && link->is_full ? EPOLLOUT : 0), {.ptr = link}};
    REQUIRE(epoll_ctl(ep->events, change, fd, &event) == 0, "resources", "epoll_ctl: %m");
}

int links_listen(struct endpoint *ep)
{
    struct sockaddr_un name = socket_name(&ep->address);
    ep->events = epoll_create1(EPOLL_CLOEXEC);
    if (ep->events < 0)
        return -FI_EMFILE;
    ep->listener = socket(AF_UNIX, SOCKET_TYPE, 0);
    if (ep->listener < 0) {
        close(ep->events);
        return -FI_EMFILE;
    }
    REQUIRE(bind(ep->listener, (struct sockaddr *)&name, sizeof name) == 0 &&
                listen(ep->listener, SOMAXCONN) == 0,
            "resources", "cannot listen: %m");
    watch(ep, EPOLL_CTL_ADD, ep->listener, NULL);
    return 0;
}

static struct link *link_create(struct endpoint *ep, fi_addr_t peer, int fd)
{
    struct link *link = zeroed(sizeof *link);
    *link = (struct link){.ep = ep, .peer = peer, .fd = fd, .process = -1};
    list_init(&link->outbox);
    list_append(&ep->links, &link->node);
    if (fd >= 0)
        watch(ep, EPOLL_CTL_ADD, fd, link);
    return link;
}

static struct link *watch_process(struct link *link, uint32_t process)
{
    link->process = (int)syscall(SYS_pidfd_open, process, 0);
    if (link->process >= 0)
        watch(link->ep, EPOLL_CTL_ADD, link->process, link);
    return link;
}

static bool has_died(const struct link *link)
{
    return link->process >= 0 && poll(&(struct pollfd){link->process, POLLIN, 0}, 1, 0) > 0;
}

struct link *link_to(struct endpoint *ep, fi_addr_t peer)
{
    struct sockaddr_un name = socket_name(av_at(ep->av, peer));
    list_for_each (node, &ep->links)
        if (OWNER(node, link, node)->peer == peer)
            return OWNER(node, link, node);
    int fd = socket(AF_UNIX, SOCKET_TYPE, 0);
    REQUIRE(fd >= 0, "resources", "socket: %m");
    if (connect(fd, (struct sockaddr *)&name, sizeof name) == 0)
        return watch_process(link_create(ep, peer, fd), av_at(ep->av, peer)->process);
    bool is_dead = errno == ECONNREFUSED;
    close(fd);
    return is_dead ? link_create(ep, peer, -1) : NULL;
}

static void unwatch(struct link *link, int *fd)
{
    if (*fd < 0)
        return;
    watch(link->ep, EPOLL_CTL_DEL, *fd, link); /* a forked child may keep it open */
    close(*fd);
    *fd = -1;
}

static void hang_up(struct link *link)
{
    unwatch(link, &link->fd);
    unwatch(link, &link->process);
    link->is_full = false;
}

/* No operation may still be in its outbox. */
void link_destroy(struct link *link)
{
    hang_up(link);
    list_for_each (node, &link->outbox)
        free(OWNER(node, frame, node));
    list_for_each (node, &link->ep->arrivals)
        if (OWNER(node, frame, node)->link == link)
            OWNER(node, frame, node)->link = NULL;
    list_remove(&link->node);
    free(link);
}

static void abandon_operations(struct link *link)
{
    list_for_each (node, &link->ep->transmit.operations) {
        struct operation *op = OWNER(node, operation, node);
        if (op->link != link || op->has_ended)
            continue;
        list_remove(&op->frame->node);
        if (!link->ep->domain->is->hides_deaths)
            operation_end(op, FI_EHOSTUNREACH, "the peer is gone");
    }
}

/* A frame for a closed socket counts as sent; reading will find the end. */
void link_flush(struct link *link)
{
    bool is_full = false;
    if (link->fd < 0) {
        abandon_operations(link);
        return;
    }
    list_for_each (node, &link->outbox) {
        struct frame *frame = OWNER(node, frame, node);
        size_t bytes = sizeof frame->header + frame->data_bytes;
        is_full = send(link->fd, &frame->header, bytes, MSG_NOSIGNAL) < 0 && errno != EPIPE &&
                  errno != ECONNRESET;
        if (is_full)
            break;
        list_remove(node);
        if (frame->op)
            operation_sent(frame->op);
        else
            free(frame);
    }
    if (is_full != link->is_full) {
        link->is_full = is_full;
        watch(link->ep, EPOLL_CTL_MOD, link->fd, link);
    }
}

static void lose_peer(struct link *link)
{
    if (link->peer == FI_ADDR_UNSPEC) {
        link_destroy(link);
        return;
    }
    hang_up(link);
    abandon_operations(link);
}

static void read_frames(struct link *link)
{
    bool has_requests = link->peer == FI_ADDR_UNSPEC;
    while (!has_requests || link->ep->arrival_count < MOST_ARRIVALS) {
        ssize_t bytes = recv(link->fd, NULL, 0, MSG_PEEK | MSG_TRUNC);
        if (bytes == 0 || (bytes < 0 && errno == EAGAIN && has_died(link)))
            lose_peer(link);
        if (bytes <= 0)
            return;
        struct frame *frame = frame_create((size_t)bytes - sizeof frame->header);
        if (recv(link->fd, &frame->header, (size_t)bytes, 0) != bytes) { /* a reset comes first */
            free(frame);
        } else if (has_requests) {
            target_admit(link, frame);
        } else {
            link->is_accepted = true;
            operation_answer(link, frame);
            free(frame);
        }
    }
}

/* An answer to nothing tells the peer that the connection stands. */
static void accept_links(struct endpoint *ep)
{
    for (int fd; (fd = accept4(ep->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC)) >= 0;)
        list_append(&link_create(ep, FI_ADDR_UNSPEC, fd)->outbox, &frame_create(0)->node);
}

void links_progress(struct endpoint *ep)
{
    struct epoll_event events[16];
    int count = epoll_wait(ep->events, events, sizeof events / sizeof *events, 0);
    for (int i = 0; i < count; i++)
        if (events[i].data.ptr)
            read_frames(events[i].data.ptr);
        else
            accept_links(ep);
    if (count > 0)
        endpoint_wake(ep);
    list_for_each (node, &ep->links)
        if (!list_is_empty(&OWNER(node, link, node)->outbox))
            link_flush(OWNER(node, link, node));
}
