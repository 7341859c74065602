/* Cases about peers that freeze, die and come back. */
#include "checker.h"
#include "support/pattern.h"

#include <signal.h>
#include <sys/wait.h>

enum { LONG_READ = 12 * MIB, ATTEMPTS = 6, LOST = 1, BYSTANDER = 2 };

/* Transfers to one peer, as many as the rail would take. */
struct batch {
    struct buffer local;
    struct window remote;
    size_t piece, count;
    struct outcome outcomes[ATTEMPTS];
};

static void prepare(struct batch *batch, const struct partner *partner)
{
    *batch = (struct batch){0};
    batch->piece = self.info.transfer_bytes < MIB ? self.info.transfer_bytes : MIB;
    batch->local = buffer_new(ATTEMPTS * batch->piece, 0);
    batch->remote = partner_expose(partner, batch->local.bytes, 1);
}

/* Every other piece is a write. */
static void start(struct batch *batch, int to)
{
    for (int tries = 0; tries < 20 && batch->count < ATTEMPTS; tries++) {
        size_t i = batch->count;
        batch->count += transfer_try(to, i % 2, &batch->local, &batch->remote, i * batch->piece,
                                     batch->piece, &batch->outcomes[i]) == PLAIT_RAIL_OK;
        side_step(-1, 1);
    }
}

static void await_all(const struct batch *batch)
{
    for (size_t i = 0; i < batch->count; i++)
        transfer_await(&batch->outcomes[i]);
}

static void await_success(struct batch *batch)
{
    await_all(batch);
    for (size_t i = 0; i < batch->count; i++) {
        REQUIRE(!batch->outcomes[i].has_failed, "another peer's transfer failed too");
        for (size_t at = i * batch->piece; at < (i + 1) * batch->piece; at += 509)
            REQUIRE(batch->local.base[at] == pattern_byte(0, at, i % 2 ? 0 : 1),
                    "another peer's transfer has wrong bytes");
    }
    buffer_free(&batch->local);
}

static void send_some(int to)
{
    for (int i = 0; i < 40; i++) {
        if (side_try_send(to, i % 2 ? self.info.payload_bytes : 8) == PLAIT_RAIL_FAILED)
            return;
        side_progress();
    }
}

static void meet_both(struct partner *lost, struct partner *bystander)
{
    *lost = partner_fork(LOST);
    *bystander = partner_fork(BYSTANDER);
    partner_meet(lost);
    partner_meet(bystander);
    need_transfers();
}

static void finish(const struct partner *bystander)
{
    partner_exchange(bystander, 20, self.info.payload_bytes);
    partner_trade(bystander, 100000);
    partner_dismiss(bystander);
    REQUIRE(self.warnings < 5, "the loss of one peer was logged %u times", self.warnings);
}

/* The bystander is frozen too, so that its transfers are sure to be caught in flight. */
void case_frozen(void)
{
    struct partner lost, bystander;
    struct batch doomed, innocent;
    meet_both(&lost, &bystander);
    partner_exchange(&lost, 1, 8);
    partner_trade(&lost, 8);
    partner_trade(&bystander, 8);
    prepare(&doomed, &lost);
    prepare(&innocent, &bystander);
    partner_freeze(&lost);
    partner_freeze(&bystander);
    start(&doomed, LOST);
    start(&innocent, BYSTANDER);
    send_some(LOST);
    side_disconnect(LOST);
    await_all(&doomed);
    partner_thaw(&bystander);
    await_success(&innocent);

    pattern_fill(doomed.local.base, doomed.local.bytes, 0, 2);
    partner_thaw(&lost);
    side_run_for(20);
    finish(&bystander);
    REQUIRE(pattern_mismatch(doomed.local.base, doomed.local.bytes, 0, 2) == doomed.local.bytes,
            "a read changed its memory after it had ended");
    buffer_free(&doomed.local);
    partner_dismiss(&lost);
}

static void job_stop_soon(struct job *job)
{
    (void)job;
    side_run_for(30);
    raise(SIGSTOP);
}

/* The read is longer than sockets can hold, and this side takes none of it until the peer stops. */
void case_half_read(void)
{
    struct partner lost, bystander;
    struct outcome outcome = {0};
    meet_both(&lost, &bystander);
    partner_trade(&lost, 8);
    size_t bytes = self.info.transfer_bytes < LONG_READ ? self.info.transfer_bytes : LONG_READ;
    struct buffer local = buffer_new(bytes, 0);
    struct window remote = partner_expose(&lost, bytes, 1);
    while (transfer_try(LOST, false, &local, &remote, 0, bytes, &outcome) == PLAIT_RAIL_BUSY)
        side_step(-1, 1);
    partner_tell(&lost, (struct job){.run = job_stop_soon});
    REQUIRE(waitpid(lost.pid, NULL, WUNTRACED) == lost.pid, "cannot wait for a partner");
    side_run_for(10);
    side_disconnect(LOST);
    transfer_await(&outcome);
    buffer_free(&local);
    finish(&bystander);
    partner_kill(&lost);
}

static void lose_to_death(bool was_reached)
{
    struct partner lost, bystander;
    struct batch doomed, innocent;
    meet_both(&lost, &bystander);
    if (was_reached) {
        partner_exchange(&lost, 1, 8);
        partner_trade(&lost, 8);
    }
    prepare(&doomed, &lost);
    prepare(&innocent, &bystander);
    if (was_reached) {
        partner_freeze(&lost);
        start(&doomed, LOST);
        send_some(LOST);
    }
    partner_kill(&lost);
    start(&doomed, LOST);
    send_some(LOST);
    start(&innocent, BYSTANDER);
    side_disconnect(LOST);
    await_all(&doomed);
    for (size_t i = 0; i < doomed.count && !was_reached; i++)
        REQUIRE(doomed.outcomes[i].has_failed, "a transfer to a dead peer succeeded");
    buffer_free(&doomed.local);
    await_success(&innocent);
    finish(&bystander);
}

void case_killed(void)
{
    lose_to_death(true);
}

void case_never_reached(void)
{
    lose_to_death(false);
}

static void reconnect(int id, bool overlaps)
{
    struct link *link = &self.links[id];
    plait_rail_peer *old = link->peer;
    if (!overlaps)
        side_disconnect(id);
    struct address address = link->address;
    side_connect(id, &address);
    if (overlaps)
        self.backend->disconnect(old);
}

static void job_reconnect(struct job *job)
{
    reconnect(SUBJECT, job->flag);
}

void case_reconnect(void)
{
    struct partner partner = partner_fork(1);
    partner_meet(&partner);
    for (int round = 0; round < (self.is_thorough ? 100 : 6); round++) {
        reconnect(partner.id, round % 2);
        partner_ask(&partner, (struct job){.run = job_reconnect, .flag = round % 4 >= 2});
        partner_exchange(&partner, 10, 1000);
        partner_trade(&partner, 1000);
    }
    partner_dismiss(&partner);
}

static void job_take_port(struct job *job)
{
    char reason[PLAIT_RAIL_REASON_BYTES];
    self.params.first_port = self.params.last_port = (uint16_t)job->count;
    job->flag = side_try_open(reason);
}

void case_successor(void)
{
    struct partner first = partner_fork(1), second = partner_fork(2);
    partner_meet(&first);
    struct job port = {.run = job_take_port, .count = partner_need_port(&first)};
    partner_exchange(&first, 1, 8);
    partner_trade(&first, 1000);
    partner_kill(&first);
    side_disconnect(first.id);

    /* This side stays idle meanwhile, so the rail may not have noticed the death. */
    partner_tell(&second, port);
    REQUIRE(recv(second.socket, &port, sizeof port, 0) == sizeof port, "the partner has gone");
    if (!port.flag)
        skip("the rail does not open on that one port");
    partner_meet(&second);
    side_send(second.id, 8);
    partner_trade(&second, 1000);
    partner_exchange(&second, 10, 8);
    partner_dismiss(&second);
}
