/* The table that plait calls, and the rail's progress and sleep. */
#include "ucx/rail.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    /* UCX promises no event for the requests that a forced close cancels. */
    CLOSING_NAP_MS = 5
};

/* UCX starts a thread, which must not take signals that the program waits for. */
static bool start_with_signals_blocked(plait_rail *rail, const plait_rail_params *params,
                                       plait_rail_info *info)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    bool started = rail_start(rail, params, info);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return started;
}

static plait_rail *open_rail(const plait_rail_params *params, plait_rail_info *info,
                             char reason[PLAIT_RAIL_REASON_BYTES])
{
    plait_rail *rail = calloc(1, sizeof *rail);
    if (rail == NULL) {
        snprintf(reason, PLAIT_RAIL_REASON_BYTES, "out of memory");
        return NULL;
    }
    log_install();
    plait_rail *outer = log_enter(rail);
    bool started = start_with_signals_blocked(rail, params, info);
    log_leave(outer);
    if (started)
        return rail;
    memcpy(reason, rail->failure, PLAIT_RAIL_REASON_BYTES);
    free(rail);
    return NULL;
}

static void close_rail(plait_rail *rail)
{
    plait_rail *outer = log_enter(rail);
    rail_stop(rail);
    log_leave(outer);
    free(rail);
}

static const char *last_failure(plait_rail *rail)
{
    return rail->failure;
}

static plait_rail_peer *connect_peer(plait_rail *rail, const void *address, size_t address_bytes,
                                     void *token)
{
    plait_rail *outer = log_enter(rail);
    plait_rail_peer *peer = peer_connect(rail, address, address_bytes, token);
    log_leave(outer);
    return peer;
}

static void disconnect_peer(plait_rail_peer *peer)
{
    plait_rail *outer = log_enter(peer->rail);
    peer_disconnect(peer);
    log_leave(outer);
}

static plait_rail_result send_packet(plait_rail_peer *peer, const void *header, const void *payload,
                                     size_t payload_bytes)
{
    plait_rail *outer = log_enter(peer->rail);
    plait_rail_result result =
        message_send(peer, MESSAGE_PACKET, header, PLAIT_RAIL_HEADER_BYTES, payload, payload_bytes);
    log_leave(outer);
    peer->packet_was_refused = result == PLAIT_RAIL_BUSY;
    return result;
}

static unsigned progress(plait_rail *rail)
{
    plait_rail *outer = log_enter(rail);
    unsigned count = ucp_worker_progress(rail->worker);
    if (!list_is_empty(&rail->streaming_peers))
        streams_advance(rail, count > 0);
    if (!list_is_empty(&rail->ended_transfers))
        transfers_report(rail);
    if (unlikely(!list_is_empty(&rail->failed_peers)))
        peers_handle_failures(rail);
    log_leave(outer);
    if (unlikely(atomic_load_explicit(&log_has_stray_line, memory_order_relaxed)))
        log_stray_line(rail);
    count += rail->news;
    rail->news = 0;
    rail->is_quiet = count == 0;
    return count;
}

/* UCX may be armed only after a progress that found nothing. */
static int arm(plait_rail *rail)
{
    if (!rail->is_quiet || rail->news > 0)
        return 0;
    plait_rail *outer = log_enter(rail);
    ucs_status_t status = ucp_worker_arm(rail->worker);
    log_leave(outer);
    if (status != UCS_OK)
        return 0;
    return list_is_empty(&rail->closed_peers) ? -1 : CLOSING_NAP_MS;
}

static plait_rail_memory *register_memory(plait_rail *rail, const plait_rail_range *range,
                                          plait_rail_key *key)
{
    plait_rail *outer = log_enter(rail);
    plait_rail_memory *memory = memory_register(rail, range, key);
    log_leave(outer);
    return memory;
}

static void deregister_memory(plait_rail *rail, plait_rail_memory *memory)
{
    plait_rail *outer = log_enter(rail);
    memory_deregister(rail, memory);
    log_leave(outer);
}

static plait_rail_result transfer(plait_rail_peer *peer, const plait_rail_transfer *request)
{
    plait_rail *outer = log_enter(peer->rail);
    plait_rail_result result = transfer_begin(peer, request);
    log_leave(outer);
    return result;
}

const plait_backend *plait_backend_entry(void)
{
    static const plait_backend backend = {
        .size = sizeof backend,
        .name = "ucx",
        .open = open_rail,
        .close = close_rail,
        .last_failure = last_failure,
        .connect = connect_peer,
        .disconnect = disconnect_peer,
        .send = send_packet,
        .progress = progress,
        .arm = arm,
        .register_memory = register_memory,
        .deregister_memory = deregister_memory,
        .transfer = transfer,
    };
    return &backend;
}
