/* A peer's life: from its address to its failure or its close. */
#include "ucx/rail.h"
#include "ucx/seal.h"

#include <stdlib.h>

static void endpoint_failed(void *peer, ucp_ep_h endpoint, ucs_status_t status)
{
    (void)endpoint;
    if (peer != NULL)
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

static plait_rail_peer *create_peer(plait_rail *rail, void *token)
{
    plait_rail_peer *peer = malloc(sizeof *peer);
    if (peer == NULL)
        return NULL;
    *peer = (plait_rail_peer){.rail = rail, .status = UCS_OK, .holds = 1, .token = token};
    list_init(&peer->transfers);
    list_init(&peer->streams);
    list_init(&peer->in_streaming);
    list_init(&peer->in_rail);
    list_init(&peer->entry.in_bucket);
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
    plait_rail_peer *peer = create_peer(rail, token);
    if (peer == NULL) {
        rail_explain(rail, "out of memory");
        return NULL;
    }
    ucs_status_t status =
        endpoint_open(rail, (const char *)address + sizeof head, peer, &peer->endpoint);
    if (status != UCS_OK) {
        rail_explain(rail, "UCX cannot reach the peer from %s: %s", rail->device,
                     rail->complaint[0] != '\0' ? rail->complaint : ucs_status_string(status));
        peer_release(peer);
        return NULL;
    }
    if (peer->status == UCS_OK) {
        directory_add(&rail->peers, &peer->entry, head.identity);
        packet_greet(peer);
    }
    return peer;
}

/* From here on, no message of the peer's is answered or reaches registered memory. */
static void retire(plait_rail_peer *peer, ucs_status_t status)
{
    peer->status = status;
    peer->places = 0;
    peer->rail->news++;
    directory_remove(&peer->entry);
}

/* UCX may call this from within any operation on the peer, so the rest waits for `progress`. */
void peer_fail(plait_rail_peer *peer, ucs_status_t status)
{
    if (peer->status != UCS_OK)
        return;
    retire(peer, status);
    list_append(&peer->rail->failed_peers, &peer->in_rail);
}

plait_rail_result peer_refuse(plait_rail_peer *peer)
{
    rail_explain(peer->rail, "UCX lost the connection on %s: %s", peer->rail->device,
                 ucs_status_string(peer->status));
    return PLAIT_RAIL_FAILED;
}

void peers_report_failures(plait_rail *rail)
{
    while (!list_is_empty(&rail->failed_peers)) {
        plait_rail_peer *peer =
            container_of(list_take_first(&rail->failed_peers), plait_rail_peer, in_rail);
        if (!rail->is_rdma)
            streams_abandon(peer, "the connection was lost");
        peer_refuse(peer);
        rail->events->failed(peer->token, rail->failure);
    }
    transfers_report(rail);
}

void peer_disconnect(plait_rail_peer *peer)
{
    plait_rail *rail = peer->rail;
    retire(peer, UCS_ERR_CANCELED);
    list_remove(&peer->in_rail);
    list_append(&rail->closed_peers, &peer->in_rail);
    if (!rail->is_rdma)
        streams_abandon(peer, "the peer was disconnected");
    endpoint_close(peer->endpoint);
    peer_release(peer);
}

void peer_release(plait_rail_peer *peer)
{
    if (--peer->holds > 0)
        return;
    list_remove(&peer->in_rail);
    free(peer);
}
