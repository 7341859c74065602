/* This process's rail: its events, the packets that it checks, and waiting. */
#include "checker.h"
#include "support/pattern.h"

#include <poll.h>
#include <time.h>

struct header {
    uint32_t from, number;
    uint64_t payload_bytes;
    unsigned char filler[PLAIT_RAIL_HEADER_BYTES - 16];
};

struct side self;

static bool is_in_progress;

uint64_t now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

static bool read_header(const void *bytes, size_t count, struct header *header)
{
    if (count != sizeof *header)
        return false;
    memcpy(header, bytes, sizeof *header);
    size_t filled = sizeof header->filler;
    return header->from < MOST_SIDES && header->number < MOST_PACKETS &&
           pattern_mismatch(header->filler, filled, (int)header->from, ~header->number) == filled;
}

static void received(void *context, const void *bytes, size_t header_bytes, const void *payload,
                     size_t payload_bytes)
{
    REQUIRE(is_in_progress, "`received` was called outside `progress`");
    REQUIRE(context == &self, "`received` was given the wrong context");
    struct header header;
    if (!read_header(bytes, header_bytes, &header)) {
        REQUIRE(self.expects_garbage, "a header of %zu bytes arrived damaged", header_bytes);
        return;
    }
    REQUIRE(payload_bytes == header.payload_bytes, "a payload of %zu bytes arrived with %zu",
            (size_t)header.payload_bytes, payload_bytes);
    size_t at = pattern_mismatch(payload, payload_bytes, (int)header.from, header.number);
    REQUIRE(at == payload_bytes, "byte %zu of a payload of %zu is wrong", at, payload_bytes);

    struct link *link = &self.links[header.from];
    unsigned bit = 1U << header.number % 8;
    REQUIRE(!(link->seen[header.number / 8] & bit), "packet %u arrived twice", header.number);
    link->seen[header.number / 8] |= bit;
    link->received++;
    if (self.on_packet)
        self.on_packet((int)header.from, payload_bytes);
}

static void transferred(void *token, const char *failure)
{
    struct outcome *outcome = token;
    REQUIRE(is_in_progress, "`transferred` was called outside `progress`");
    REQUIRE(!outcome->has_ended, "a transfer ended twice");
    if (failure && self.is_verbose)
        fprintf(stderr, "    a transfer failed: %s\n", failure);
    outcome->has_ended = true;
    outcome->has_failed = failure != NULL;
    if (outcome->then)
        outcome->then(outcome);
}

static void failed(void *token, const char *reason)
{
    const struct link *link = token;
    REQUIRE(is_in_progress, "`failed` was called outside `progress`");
    REQUIRE(link->peer, "`failed` was called for a peer that is disconnected");
    REQUIRE(link->may_fail, "a healthy peer failed: %s", reason);
}

static void log_line(void *context, plait_log_level level, const char *line)
{
    (void)context;
    self.warnings += level <= PLAIT_LOG_WARN;
    if (self.is_verbose || level <= PLAIT_LOG_WARN)
        fprintf(stderr, "    side %d logs: %s\n", self.id, line);
}

bool side_try_open(char reason[PLAIT_RAIL_REASON_BYTES])
{
    static const plait_rail_events events = {.size = sizeof events,
                                             .received = received,
                                             .transferred = transferred,
                                             .failed = failed,
                                             .log = log_line,
                                             .context = &self};
    self.params.events = &events;
    self.info = (plait_rail_info){.size = sizeof self.info};
    reason[0] = '\0';
    self.rail = self.backend->open(&self.params, &self.info, reason);
    REQUIRE(self.rail || reason[0], "`open` failed and gave no reason");
    return self.rail != NULL;
}

void side_open(void)
{
    char reason[PLAIT_RAIL_REASON_BYTES];
    REQUIRE(self.rail || side_try_open(reason), "cannot open a rail: %s", reason);
}

void side_close(void)
{
    if (self.rail == NULL)
        return;
    for (int id = 0; id < MOST_SIDES; id++)
        side_disconnect(id);
    hide_exposed();
    self.backend->close(self.rail);
    self.rail = NULL;
}

void side_connect(int id, const struct address *address)
{
    struct link *link = &self.links[id];
    link->address = *address;
    link->may_fail = false;
    link->peer = self.backend->connect(self.rail, address->data, address->bytes, link);
    REQUIRE(link->peer, "cannot connect: %s", self.backend->last_failure(self.rail));
}

void side_disconnect(int id)
{
    if (self.links[id].peer)
        self.backend->disconnect(self.links[id].peer);
    self.links[id].peer = NULL;
}

unsigned side_progress(void)
{
    is_in_progress = true;
    unsigned count = self.backend->progress(self.rail);
    is_in_progress = false;
    return count;
}

bool side_step(int fd, int most_ms)
{
    int sleep_ms = self.rail == NULL ? -1 : side_progress() > 0 ? 0 : self.backend->arm(self.rail);
    REQUIRE(sleep_ms >= 0 || self.rail == NULL || self.info.fd >= 0,
            "`arm` sets no limit, but there is no descriptor to wake the rail");
    if (sleep_ms < 0 || (most_ms >= 0 && most_ms < sleep_ms))
        sleep_ms = most_ms;
    struct pollfd fds[] = {{.fd = fd, .events = POLLIN},
                           {.fd = self.rail ? self.info.fd : -1, .events = POLLIN}};
    return poll(fds, COUNT_OF(fds), sleep_ms) > 0 && fds[0].revents;
}

void side_run_for(int ms)
{
    for (uint64_t now = now_ms(), end = now + (uint64_t)ms; now < end; now = now_ms())
        side_step(-1, (int)(end - now));
}

plait_rail_result side_try_send(int to, size_t payload_bytes)
{
    static unsigned char space[16 * MIB];
    struct link *link = &self.links[to];
    REQUIRE(payload_bytes + 8 <= sizeof space && link->sent < MOST_PACKETS,
            "the checker has no room for this packet");
    struct header header = {
        .from = (uint32_t)self.id, .number = link->sent, .payload_bytes = payload_bytes};
    unsigned char *payload = space + link->sent % 8;
    pattern_fill(header.filler, sizeof header.filler, self.id, ~header.number);
    pattern_fill(payload, payload_bytes, self.id, header.number);
    plait_rail_result result =
        self.backend->send(link->peer, &header, payload_bytes ? payload : NULL, payload_bytes);
    REQUIRE(result != PLAIT_RAIL_FAILED || link->may_fail, "cannot send: %s",
            self.backend->last_failure(self.rail));
    link->sent += result == PLAIT_RAIL_OK;
    /* They are free on return. */
    explicit_bzero(&header, sizeof header);
    explicit_bzero(payload, payload_bytes);
    return result;
}

void side_send(int to, size_t payload_bytes)
{
    while (side_try_send(to, payload_bytes) == PLAIT_RAIL_BUSY)
        side_step(-1, 1); /* nothing promises a wake-up when there is room again */
}

void side_await_packets(int from, size_t total)
{
    while (self.links[from].received < total)
        side_step(-1, -1);
}
