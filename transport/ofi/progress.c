/* Reading completions, and deciding how long a rail may sleep. */
#include "ofi/ofi.h"

#include <stdio.h>
#include <stdlib.h>

enum {

    IDLE_INITIATOR_PERIOD = 4096, /* in polls; it must still notice connections that end */
    NAP_MS = 1,                   /* when the descriptor cannot tell of the next event */
    WARY_SLEEP_MS = 10
};

static COLD void break_rail(plait_rail *rail, ssize_t error)
{
    if (rail->is_broken)
        return;
    rail->is_broken = true;
    char reason[PLAIT_RAIL_REASON_BYTES];
    rail_fail(rail, "read its completions", error);
    memcpy(reason, rail->failure, sizeof reason);
    list_for_each (node, &rail->peers)
        peer_fail(container_of(node, plait_rail_peer, node), reason);
}

static COLD unsigned take_error(plait_rail *rail, struct fid_cq *cq)
{
    struct fi_cq_err_entry entry = {0};
    if (fi_cq_readerr(cq, &entry, 0) != 1)
        return 0;
    char failure[PLAIT_RAIL_REASON_BYTES];
    snprintf(failure, sizeof failure, "%s on %s: %s (its own code is %d)", rail->provider.name,
             rail->provider.device, fi_strerror(abs(entry.err)), entry.prov_errno);

    struct operation *operation = entry.op_context;
    if (operation == NULL) /* an inject's or a target's, with nothing to say whose */
        rail_log(rail, PLAIT_LOG_DEBUG, "%s", failure);
    else if (operation->kind == OPERATION_RECEIVE)
        packet_discard(rail, operation);
    else if (operation->kind == OPERATION_SEND)
        packet_sent(rail, operation, failure);
    else
        transfer_completed(rail, operation, failure);
    return 1;
}

/* The context says what ended. The flags do not: providers add their own. */
static ALWAYS_INLINE void complete(plait_rail *rail, const struct fi_cq_msg_entry *entry)
{
    struct operation *operation = entry->op_context;
    if (unlikely(operation == NULL))
        return;
    if (operation->kind == OPERATION_RECEIVE)
        packet_received(rail, operation, entry->len);
    else if (operation->kind == OPERATION_SEND)
        packet_sent(rail, operation, NULL);
    else
        transfer_completed(rail, operation, NULL);
}

static ALWAYS_INLINE unsigned drain(plait_rail *rail, struct fid_cq *cq)
{
    struct fi_cq_msg_entry entries[BATCH];
    ssize_t count = fi_cq_read(cq, entries, BATCH);
    for (ssize_t i = 0; i < count; i++)
        complete(rail, &entries[i]);
    if (count >= 0)
        return (unsigned)count;
    if (count == -FI_EAVAIL)
        return take_error(rail, cq);
    if (unlikely(count != -FI_EAGAIN && count != -FI_EINTR))
        break_rail(rail, count);
    return 0;
}

static NOINLINE unsigned poll_transfers(plait_rail *rail)
{
    struct fid_cq *cq = rail->transfers.initiator.cq;
    unsigned count = cq ? drain(rail, cq) : 0;
    return count + transfers_advance(rail);
}

/* plait sends again only when something has happened, so the end of a pause counts as that. */
static NOINLINE unsigned end_pause(plait_rail *rail)
{
    if (rail_now() < rail->retry_at)
        return 0;
    rail->retry_at = 0;
    return 1;
}

unsigned progress_poll(plait_rail *rail)
{
    unsigned count = drain(rail, rail->main.cq);
    if (unlikely(!list_is_empty(&rail->receives.idle)))
        packets_post_receives(rail);
    if (rail->transfers.count > 0 || unlikely(++rail->polls % IDLE_INITIATOR_PERIOD == 0))
        count += poll_transfers(rail);
    if (unlikely(rail->retry_at))
        count += end_pause(rail);
    return count;
}

void progress_discard(struct fid_cq *cq)
{
    struct fi_cq_msg_entry entries[BATCH];
    for (ssize_t count = 1; count > 0;) {
        count = fi_cq_read(cq, entries, BATCH);
        if (count == -FI_EAVAIL)
            count = fi_cq_readerr(cq, &(struct fi_cq_err_entry){0}, 0);
    }
}

static int shorter(int sleep_ms, int limit_ms)
{
    return sleep_ms < 0 || limit_ms < sleep_ms ? limit_ms : sleep_ms;
}

static int longest_sleep(const plait_rail *rail)
{
    int sleep_ms = rail_has_trait(rail, TRAIT_MISSES_WAKEUPS) ? WARY_SLEEP_MS : -1;
    if (rail->fd < 0 || rail->transfers.count > 0 || !list_is_empty(&rail->receives.idle))
        sleep_ms = NAP_MS;
    if (rail->retry_at == 0)
        return sleep_ms;
    uint64_t now = rail_now();
    uint64_t left = now < rail->retry_at ? rail->retry_at - now : 0;
    return shorter(sleep_ms, (int)((left + MILLISECOND - 1) / MILLISECOND));
}

bool progress_peek(struct fid_cq *cq)
{
    struct fi_cq_msg_entry unused;
    return fi_cq_read(cq, &unused, 0) != -FI_EAGAIN;
}

static int try_wait(plait_rail *rail)
{
    if (rail->main.doorbell)
        return progress_peek(rail->main.cq) ? -FI_EAGAIN : 0;
    struct fid *queue = &rail->main.cq->fid;
    return rail->fd >= 0 ? fi_trywait(rail->fabric, &queue, 1) : 0;
}

int progress_arm(plait_rail *rail)
{
    if (!list_is_empty(&rail->transfers.ended))
        return 0;
    /* Over sockets, a completion may have been queued with no trace on the descriptor. Looking also
     * quiets a doorbell that rings for a connection that has ended. */
    const struct endpoint *initiator = &rail->transfers.initiator;
    bool must_look = initiator->doorbell ||
                     (rail->transfers.posted_count > 0 && rail_has_trait(rail, TRAIT_SOCKETS));
    if (must_look && progress_peek(initiator->cq))
        return 0;
    int error = try_wait(rail);
    if (error == -FI_EAGAIN)
        return 0;
    return error ? NAP_MS : longest_sleep(rail);
}
