/* Cases for a rail that listens on TCP ports. They call only this process's own, on loopback. */
#include "checker.h"
#include "support/pattern.h"

#include <arpa/inet.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>

enum { MOST_LISTENERS = 16, MOST_FDS = 1024, RANGE = 32 };

struct listeners {
    size_t count;
    struct sockaddr_in at[MOST_LISTENERS];
};

static struct listeners find_listeners(void)
{
    struct listeners found = {0};
    for (int fd = 0; fd < MOST_FDS && found.count < MOST_LISTENERS; fd++) {
        int listens = 0;
        struct sockaddr_in *name = &found.at[found.count];
        found.count += getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &listens,
                                  &(socklen_t){sizeof listens}) == 0 &&
                       listens &&
                       getsockname(fd, (struct sockaddr *)name, &(socklen_t){sizeof *name}) == 0 &&
                       name->sin_family == AF_INET;
    }
    return found;
}

static uint16_t listening_port(void)
{
    struct listeners found = find_listeners();
    return found.count > 0 && !self.info.is_rdma ? ntohs(found.at[0].sin_port) : 0;
}

static in_addr_t local_host(void)
{
    return ((const struct sockaddr_in *)self.params.local)->sin_addr.s_addr;
}

static void job_find_port(struct job *job)
{
    job->count = listening_port();
}

uint16_t partner_need_port(const struct partner *partner)
{
    size_t port = partner_ask(partner, (struct job){.run = job_find_port}).count;
    if (port == 0)
        skip("the rail listens on no TCP port");
    return (uint16_t)port;
}

static void need_loopback(void)
{
    if (local_host() != htonl(INADDR_LOOPBACK))
        skip("the interface is not loopback");
}

static int listen_at(struct sockaddr_in *name)
{
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    REQUIRE(fd >= 0, "cannot make a socket");
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    if (bind(fd, (struct sockaddr *)name, sizeof *name) != 0)
        skip("the checker cannot have port %u", ntohs(name->sin_port));
    REQUIRE(listen(fd, 16) == 0 &&
                getsockname(fd, (struct sockaddr *)name, &(socklen_t){sizeof *name}) == 0,
            "cannot listen");
    return fd;
}

static int call(const struct sockaddr_in *name, struct sockaddr_in from)
{
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    /* Or its port would be closed to the gateway for a minute afterwards. */
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    REQUIRE(fd >= 0 && bind(fd, (struct sockaddr *)&from, sizeof from) == 0 &&
                connect(fd, (const struct sockaddr *)name, sizeof *name) == 0,
            "cannot call the rail's port");
    return fd;
}

static void check_full_range(void)
{
    struct sockaddr_in name = {.sin_family = AF_INET, .sin_addr.s_addr = local_host()};
    int fd = listen_at(&name);
    char reason[PLAIT_RAIL_REASON_BYTES];
    self.params.first_port = self.params.last_port = ntohs(name.sin_port);
    REQUIRE(!side_try_open(reason), "the rail opened although its one port is taken");
    close(fd);
}

void case_ports(void)
{
    /* Below those that the kernel hands out. */
    uint16_t first = (uint16_t)(20000 + getpid() % 256 * RANGE), last = first + RANGE - 1;
    self.params.first_port = first;
    self.params.last_port = last;
    struct partner partner = partner_fork(1);
    partner_meet(&partner);
    partner_need_port(&partner);
    partner_exchange(&partner, 1, 8);
    partner_trade(&partner, 1000);
    struct listeners found = find_listeners();
    for (size_t i = 0; i < found.count; i++) {
        uint16_t port = ntohs(found.at[i].sin_port);
        REQUIRE(port >= first && port <= last, "port %u is not in %u-%u", port, first, last);
        REQUIRE(found.at[i].sin_addr.s_addr == local_host(), "the rail listens on %s",
                inet_ntoa(found.at[i].sin_addr));
    }
    partner_dismiss(&partner);
    side_close();
    check_full_range();
}

static struct sockaddr_in public_address(int id)
{
    return (struct sockaddr_in){.sin_family = AF_INET,
                                .sin_addr.s_addr = htonl(INADDR_LOOPBACK + 1 + (unsigned)id)};
}

/* Stands in for address translation. It passes calls to the advertised address on to the real one,
 * where they seem to come from the other side's advertised address. */
static struct {
    struct sockaddr_in advertised;
    struct listeners real;
    struct pollfd doors[MOST_LISTENERS];
    atomic_int calls;
} gateway;

static void *pump(void *argument)
{
    const int *ends = argument;
    char bytes[16384];
    for (ssize_t count; (count = recv(ends[0], bytes, sizeof bytes, 0)) > 0;)
        if (send(ends[1], bytes, (size_t)count, MSG_NOSIGNAL) != count)
            break;
    shutdown(ends[1], SHUT_WR);
    return NULL;
}

static void spawn(void *(*run)(void *), void *argument)
{
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, run, argument) == 0, "cannot start a thread");
    pthread_detach(thread);
}

static void *run_gateway(void *unused)
{
    static int ends[MOST_FDS][3];
    while (gateway.calls < MOST_FDS - MOST_LISTENERS) {
        int ready = poll(gateway.doors, gateway.real.count, -1);
        for (size_t i = 0; ready > 0 && i < gateway.real.count; i++) {
            if (!gateway.doors[i].revents)
                continue;
            int *pair = ends[gateway.calls++];
            pair[0] = pair[2] = accept(gateway.doors[i].fd, NULL, NULL);
            pair[1] = call(&gateway.real.at[i], public_address(1 - self.id));
            spawn(pump, pair);
            spawn(pump, pair + 1);
        }
    }
    return unused;
}

static void job_open_behind_gateway(struct job *job)
{
    char reason[PLAIT_RAIL_REASON_BYTES];
    gateway.advertised = public_address(self.id);
    self.params.advertised = (struct sockaddr *)&gateway.advertised;
    job->flag = side_try_open(reason) && listening_port() != 0;
    if (!job->flag)
        return;
    gateway.real = find_listeners();
    for (size_t i = 0; i < gateway.real.count; i++) {
        struct sockaddr_in door = gateway.advertised;
        door.sin_port = gateway.real.at[i].sin_port;
        gateway.doors[i] = (struct pollfd){.fd = listen_at(&door), .events = POLLIN};
    }
    spawn(run_gateway, NULL);
}

static void job_count_calls(struct job *job)
{
    job->count = (size_t)gateway.calls;
}

void case_advertised(void)
{
    need_loopback();
    struct partner partner = partner_fork(1);
    struct job ours = {.run = job_open_behind_gateway};
    job_open_behind_gateway(&ours);
    if (!ours.flag)
        skip("the rail takes no advertised address");
    partner_ask(&partner, ours);
    partner_meet(&partner);
    partner_exchange(&partner, 200, 1000);
    partner_trade(&partner, 100000);
    size_t theirs = partner_ask(&partner, (struct job){.run = job_count_calls}).count;
    REQUIRE(theirs + (size_t)gateway.calls > 0, "nobody called an advertised address");
    partner_dismiss(&partner);
}

static int write_garbage(const struct sockaddr_in *name, unsigned round)
{
    static const size_t lengths[] = {0, 1, 7, 16, 100, 5000};
    unsigned char bytes[5000];
    size_t count = lengths[round % COUNT_OF(lengths)];
    unsigned style = round / COUNT_OF(lengths);
    if (style < 2)
        memset(bytes, style ? 0xff : 0, count);
    else
        pattern_fill(bytes, count, 0, round);
    int fd = call(name, public_address(1));
    send(fd, bytes, count, MSG_NOSIGNAL | MSG_DONTWAIT);
    return fd;
}

/* Every other stranger stays on the line while real traffic passes. */
void case_garbage(void)
{
    need_loopback();
    struct partner partner = partner_fork(1);
    partner_meet(&partner);
    partner_need_port(&partner);
    self.expects_garbage = true;
    partner_trade(&partner, 1000);
    struct listeners found = find_listeners();
    for (unsigned round = 0; round < (self.is_thorough ? 600U : 36U); round++) {
        struct sockaddr_in name = found.at[round / 2 % found.count];
        name.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
        int fd = write_garbage(&name, round / 2);
        if (round % 2)
            close(fd);
        side_step(-1, 1);
        partner_exchange(&partner, 1, 8);
        if (round % 2 == 0)
            close(fd);
    }
    partner_trade(&partner, 1000);
    partner_dismiss(&partner);
}

/* This takes the dead peer's port, and hangs up on every call. A slow machine only makes fewer. */
void case_redial(void)
{
    struct partner partner = partner_fork(1);
    partner_meet(&partner);
    struct sockaddr_in name = {.sin_family = AF_INET,
                               .sin_addr.s_addr = local_host(),
                               .sin_port = htons(partner_need_port(&partner))};
    partner_kill(&partner);
    struct pollfd door = {.fd = listen_at(&name), .events = POLLIN};
    unsigned calls = 0;
    for (uint64_t end = now_ms() + 200; now_ms() < end; side_progress()) {
        if (side_try_send(partner.id, 8) == PLAIT_RAIL_FAILED)
            break;
        for (; poll(&door, 1, 0) > 0; calls++)
            close(accept(door.fd, NULL, NULL));
    }
    REQUIRE(calls < 200, "a dead peer was called %u times in 200 ms", calls);
    close(door.fd);
}
