/* Cases about the rail's description, packets and sleeping. */
#include "checker.h"

#include <poll.h>
#include <stdio.h>
#include <unistd.h>

static void check_table(const plait_backend *table)
{
    REQUIRE(table->name && table->open && table->close && table->last_failure && table->connect &&
                table->disconnect && table->send && table->progress && table->arm,
            "the table lacks a name or an operation");
}

static void check_limits(const plait_rail_info *info, const plait_backend *table)
{
    REQUIRE(info->payload_bytes >= PLAIT_RAIL_LEAST_PAYLOAD, "payload_bytes is too small");
    REQUIRE(info->address_bytes > 0 && info->address_bytes <= PLAIT_RAIL_ADDRESS_BYTES,
            "address_bytes is %zu", info->address_bytes);
    REQUIRE(info->is_rdma || !self.params.needs_rdma, "RDMA was needed, and this rail has none");
    if (info->registration == PLAIT_RAIL_NO_TRANSFERS)
        return;
    REQUIRE(table->register_memory && table->deregister_memory && table->transfer,
            "the rail offers transfers, but the table lacks their operations");
    REQUIRE(info->transfer_bytes > 0, "the rail offers transfers, but transfer_bytes is 0");
}

void case_description(void)
{
    const plait_rail_info *info = &self.info;
    check_table(self.backend);
    side_open();
    REQUIRE(info->provider && info->device && info->detail, "a string of the description is NULL");
    check_limits(info, self.backend);
    printf("%s: %s on %s%s; %s\npackets of %zu bytes, transfers of %zu, eager up to %zu\n",
           self.backend->name, info->provider, info->device, info->is_rdma ? ", with RDMA" : "",
           info->detail, info->payload_bytes, info->transfer_bytes, info->eager_bytes);
    side_close();
    side_open(); /* a process may do that */
}

/* Protocols change at powers of two, give or take some headers. */
static bool is_worth_sending(size_t bytes)
{
    if (self.is_thorough || bytes <= 300 || self.info.payload_bytes - bytes <= 8)
        return true;
    for (size_t power = 512; power <= bytes + 128; power *= 2)
        if (bytes <= power + 8 && (bytes % 8 <= 1))
            return true;
    return false;
}

void case_sizes(void)
{
    struct partner partner = partner_fork(1);
    partner_meet(&partner);
    side_send(partner.id, self.info.payload_bytes); /* the first need not be small */
    for (size_t bytes = 0; bytes <= self.info.payload_bytes; bytes++)
        if (is_worth_sending(bytes))
            side_send(partner.id, bytes);
    partner_exchange(&partner, 1, 0);
    partner_dismiss(&partner);
}

void case_flood(void)
{
    struct partner partner = partner_fork(1);
    partner_meet(&partner);
    size_t scale = self.is_thorough ? 20 : 1;
    partner_exchange(&partner, 2000 * scale, 8);
    partner_exchange(&partner, 500 * scale, 1000);
    partner_exchange(&partner, scale * 8 * MIB / self.info.payload_bytes, self.info.payload_bytes);
    partner_dismiss(&partner);
}

/* Until the rail has refused for a while. It must, or its memory would grow without end. */
static void fill(int to, size_t payload_bytes)
{
    size_t total = 0;
    for (int refusals = 0; refusals < 5; side_step(-1, 1)) {
        for (refusals++; side_try_send(to, payload_bytes) == PLAIT_RAIL_OK; refusals = 0) {
            total += PLAIT_RAIL_HEADER_BYTES + payload_bytes;
            REQUIRE(total < (size_t)128 * MIB, "128 MiB for a frozen peer, and no BUSY");
        }
    }
}

void case_busy(void)
{
    struct partner frozen = partner_fork(1), other = partner_fork(2);
    partner_meet(&frozen);
    partner_meet(&other);
    partner_exchange(&frozen, 1, 8);
    partner_freeze(&frozen);
    fill(frozen.id, self.info.payload_bytes);
    fill(frozen.id, 8);
    partner_exchange(&other, 100, self.info.payload_bytes);
    partner_thaw(&frozen);
    partner_exchange(&frozen, 1, 8);
    partner_dismiss(&frozen);
    partner_dismiss(&other);
}

void case_late_partner(void)
{
    struct partner partner = partner_fork(1);
    partner_meet(&partner);
    partner_freeze(&partner);
    for (int i = 0; i < 20; i++) {
        side_try_send(partner.id, 8);
        side_step(-1, 1);
    }
    partner_thaw(&partner);
    side_send(partner.id, 8);
    partner_ask(&partner,
                (struct job){.run = job_await_packets, .count = self.links[partner.id].sent});
    partner_dismiss(&partner);
}

/* Sooner or later, a rail with nothing to do allows a sleep and does not cut it short. */
static void await_quiet(void)
{
    struct pollfd rail = {.fd = self.info.fd, .events = POLLIN};
    while (side_progress() > 0 || self.backend->arm(self.rail) == 0 || poll(&rail, 1, 2) != 0) {
    }
}

static void job_send_later(struct job *job)
{
    usleep(job->seed);
    job_send(job);
}

void case_sleep(void)
{
    struct partner partner = partner_fork(1);
    partner_meet(&partner);
    unsigned rounds = self.is_thorough ? 1000 : 30;
    for (unsigned round = 0; round < rounds; round++) {
        if (round % 10 == 0)
            await_quiet();
        partner_tell(&partner, (struct job){.run = job_send_later,
                                            .seed = round % 10 * 100,
                                            .count = 1,
                                            .bytes = round % 2 ? self.info.payload_bytes : 8});
        side_await_packets(partner.id, round + 1);
        partner_await(&partner);
    }
    partner_dismiss(&partner);
}

static size_t replies_owed;

static void reply(int from, size_t payload_bytes)
{
    replies_owed += side_try_send(from, payload_bytes) == PLAIT_RAIL_BUSY;
}

static void job_start_replying(struct job *job)
{
    (void)job;
    self.on_packet = reply;
}

static void job_finish_replying(struct job *job)
{
    job_await_packets(job);
    for (; replies_owed > 0; replies_owed--)
        side_send(SUBJECT, 0);
}

void case_replies(void)
{
    enum { COUNT = 300 };
    struct partner partner = partner_fork(1);
    partner_meet(&partner);
    partner_ask(&partner, (struct job){.run = job_start_replying});
    for (size_t i = 0; i < COUNT; i++)
        side_send(partner.id, i % 10 ? i : self.info.payload_bytes);
    partner_ask(&partner, (struct job){.run = job_finish_replying, .count = COUNT});
    side_await_packets(partner.id, COUNT);
    partner_dismiss(&partner);
}
