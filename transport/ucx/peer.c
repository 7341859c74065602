/* A peer's life: from its address to its failure or its close. */
#include "ucx/rail.h"
#include "ucx/seal.h"

#include <stdlib.h>

static void endpoint_failed(void *argument, ucp_ep_h endpoint, ucs_status_t status)
{
    plait_rail_peer *peer = argument;
    (void)endpoint;
    if (peer != NULL && !peer->is_on_trial)
        peer_fail(peer, status);
}

ucs_status_t endpoint_open(plait_rail *rail, const void *worker_address, plait_rail_peer *peer,
                           ucp_ep_h *endpoint)
{
    ucp_ep_params_t params = {
        .field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS | UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE |
                      UCP_EP_PARAM_FIELD_ERR_HANDLER,
        .address = worker_address,
        .err_mode = UCP_ERR_HANDLING_MODE_PEER,
        .err_handler = {.cb = endpoint_failed, .arg = peer},
    };
    rail->complaint[0] = '\0';
    rail->is_quiet = false;
    return ucp_ep_create(rail->worker, &params, endpoint);
}

/* Cancels its requests, and needs nothing of the other side. */
void endpoint_close(ucp_ep_h endpoint)
{
    ucp_request_param_t params = {.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS,
                                  .flags = UCP_EP_CLOSE_FLAG_FORCE};
    ucs_status_ptr_t request = ucp_ep_close_nbx(endpoint, &params);
    if (UCS_PTR_IS_PTR(request))
        ucp_request_free(request);
}

/* Connecting */

static void pass_verdict(plait_rail_peer *peer, ucs_status_t status)
{
    if (status != UCS_OK) {
        peer_fail(peer, status);
        return;
    }
    peer->is_on_trial = false;
    peer->is_clear = peer->status == UCS_OK;
    peer->rail->news++;
}

static void trial_ended(void *request, ucs_status_t status, void *peer)
{
    ucp_request_free(request);
    pass_verdict(peer, status);
    peer_release(peer);
}

/* UCX pairs our nth endpoint to a worker with its nth to us. One that is connected from the start
 * is the other end of an earlier call, which the peer may have given up before we came to answer.
 * Every later pair would then be out of step too, so take the next unless this one works. */
static void put_on_trial(plait_rail_peer *peer)
{
    ucp_request_param_t params = {
        .op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA,
        .cb.send = trial_ended,
        .user_data = peer,
    };
    peer->is_on_trial = true;
    peer->is_clear = false;
    ucs_status_ptr_t request = ucp_ep_flush_nbx(peer->endpoint, &params);
    if (UCS_PTR_IS_PTR(request))
        peer->holds++;
    else
        pass_verdict(peer, UCS_PTR_RAW_STATUS(request));
}

static ucs_status_t dial(plait_rail_peer *peer)
{
    ucp_ep_h endpoint;
    peer->status = UCS_OK;
    peer->is_clear = true;
    peer->is_on_trial = false;
    ucs_status_t status = endpoint_open(peer->rail, peer->worker_address, peer, &endpoint);
    if (status != UCS_OK)
        return status;
    peer->endpoint = endpoint;
    if (peer->rail->is_rdma && peer->status == UCS_OK) {
        packet_greet(peer);
        if (peer->is_clear)
            put_on_trial(peer);
    }
    return UCS_OK;
}

static plait_rail_peer *create_peer(plait_rail *rail, const void *worker_address, size_t bytes)
{
    plait_rail_peer *peer = malloc(sizeof *peer + bytes);
    if (peer == NULL)
        return NULL;
    *peer = (plait_rail_peer){.rail = rail, .holds = 1};
    list_init(&peer->transfers);
    list_init(&peer->streams);
    list_init(&peer->in_streaming);
    list_init(&peer->in_rail);
    list_init(&peer->entry.in_bucket);
    memcpy(peer->worker_address, worker_address, bytes);
    return peer;
}

static plait_rail_peer *new_peer(plait_rail *rail, const void *worker_address, size_t bytes)
{
    plait_rail_peer *peer = create_peer(rail, worker_address, bytes);
    if (peer == NULL) {
        rail_explain(rail, "out of memory");
        return NULL;
    }
    ucs_status_t status = dial(peer);
    if (status == UCS_OK)
        return peer;
    rail_explain(rail, "UCX cannot reach the peer from %s: %s", rail->device,
                 rail_cause(rail, status));
    peer_release(peer);
    return NULL;
}

/* UCX frees a closed TCP endpoint when the other side closes too, and goes on to use it if its
 * socket has just become writable. So one that works stays open, for the next connection to that
 * rail, until either rail is closed. Nothing in it refers to the caller's memory. */
static void park(plait_rail_peer *peer)
{
    plait_rail *rail = peer->rail;
    peer->is_parked = true;
    directory_remove(&peer->entry);
    directory_add(&rail->parked, &peer->entry, peer->entry.number);
    list_append(&rail->parked_peers, &peer->in_rail);
}

static plait_rail_peer *unpark(plait_rail *rail, uint64_t identity)
{
    struct entry *entry = directory_find(&rail->parked, identity);
    if (entry == NULL)
        return NULL;
    plait_rail_peer *peer = container_of(entry, plait_rail_peer, entry);
    peer->is_parked = false;
    directory_remove(entry);
    list_remove(&peer->in_rail);
    return peer;
}

plait_rail_peer *peer_connect(plait_rail *rail, const void *address, size_t bytes, void *token)
{
    struct address_head head;
    if (bytes <= sizeof head || !seal_is_intact(address, bytes)) {
        rail_explain(rail, "the peer's address is damaged, or is not that of a UCX rail");
        return NULL;
    }
    memcpy(&head, address, sizeof head);
    plait_rail_peer *peer = unpark(rail, head.identity);
    if (peer == NULL)
        peer = new_peer(rail, (const char *)address + sizeof head, bytes - sizeof head);
    if (peer == NULL)
        return NULL;
    peer->token = token;
    if (!rail->is_rdma && peer->status == UCS_OK)
        directory_add(&rail->peers, &peer->entry, head.identity);
    return peer;
}

/* Ending */

static void retire(plait_rail_peer *peer, ucs_status_t status, struct list *among)
{
    peer->status = status;
    peer->is_clear = false;
    peer->rail->news++;
    directory_remove(&peer->entry);
    list_remove(&peer->in_rail);
    list_append(among, &peer->in_rail);
}

/* UCX may call this from within any operation on the peer, so the rest waits for `progress`. */
void peer_fail(plait_rail_peer *peer, ucs_status_t status)
{
    if (peer->status == UCS_OK)
        retire(peer, status, &peer->rail->failed_peers);
}

plait_rail_result peer_refuse(plait_rail_peer *peer)
{
    if (peer->status == UCS_OK || peer->is_on_trial)
        return PLAIT_RAIL_BUSY;
    rail_explain(peer->rail, "UCX lost the connection on %s: %s", peer->rail->device,
                 ucs_status_string(peer->status));
    return PLAIT_RAIL_FAILED;
}

static void close_peer(plait_rail_peer *peer)
{
    retire(peer, UCS_ERR_CANCELED, &peer->rail->closed_peers);
    if (peer->endpoint != NULL)
        endpoint_close(peer->endpoint);
    peer_release(peer);
}

static void dial_again(plait_rail_peer *peer)
{
    endpoint_close(peer->endpoint);
    peer->endpoint = NULL;
    ucs_status_t status = dial(peer);
    if (status != UCS_OK)
        peer_fail(peer, status);
}

static void report_failure(plait_rail_peer *peer)
{
    plait_rail *rail = peer->rail;
    if (!rail->is_rdma)
        streams_abandon(peer, "the connection was lost");
    peer_refuse(peer);
    rail->events->failed(peer->token, rail->failure);
    transfers_report(rail);
}

void peers_handle_failures(plait_rail *rail)
{
    while (!list_is_empty(&rail->failed_peers)) {
        plait_rail_peer *peer =
            container_of(list_take_first(&rail->failed_peers), plait_rail_peer, in_rail);
        if (peer->is_parked)
            close_peer(peer);
        else if (peer->is_on_trial)
            dial_again(peer);
        else
            report_failure(peer);
    }
}

void peer_disconnect(plait_rail_peer *peer)
{
    bool is_rdma = peer->rail->is_rdma;
    if (!is_rdma)
        streams_abandon(peer, "the peer was disconnected");
    if (!is_rdma && peer->status == UCS_OK)
        park(peer);
    else
        close_peer(peer);
}

void peer_release(plait_rail_peer *peer)
{
    if (--peer->holds > 0)
        return;
    list_remove(&peer->in_rail);
    free(peer);
}
