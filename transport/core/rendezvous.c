#include "core/rendezvous.h"
#include "core/handles.h"
#include "core/match.h"

static void send_handle(plait_endpoint *to, enum packet_kind kind, uint64_t handle)
{
    outbox_add_control(to, (struct packet){.code = kind, .first = handle}, NULL);
}

void transfer_close(plait_request *request)
{
    if (request->state == REQUEST_OFFERED && request->endpoint->pending_sends > 0)
        request->endpoint->pending_sends--;
    list_remove(&request->link);
    handle_revoke(request);
}

/* The sender's side */

static struct offer describe_source(const plait_request *send)
{
    const struct heap *heap = &send->worker->heap;
    struct offer offer = {.handle = send->transfer.handle, .bytes = send->bytes};
    if (send->strided)
        return offer;
    bool in_heap = heap_contains(heap, send->data, send->bytes);
    offer.reach = in_heap ? REACH_HEAP : REACH_ADDRESS;
    offer.place = in_heap ? heap_offset(heap, send->data) : (uintptr_t)send->data;
    return offer;
}

bool rendezvous_offer(plait_endpoint *endpoint, plait_request *send)
{
    if (!handle_issue(send)) {
        list_remove(&send->link);
        endpoint->pending_sends--;
        request_fail(send, PLAIT_ERR_NOMEM, "no memory to track it");
        return true;
    }
    struct offer offer = describe_source(send);
    struct packet packet = packet_with_label(PACKET_OFFER, send->label);
    if (endpoint->send(endpoint->link, &packet, &offer, sizeof offer) < 0) {
        handle_revoke(send);
        return false;
    }
    list_remove(&send->link);
    send->state = REQUEST_OFFERED;
    send->transfer.source_lent = true;
    return true;
}

void rendezvous_withdraw(plait_request *send)
{
    send_handle(send->endpoint, PACKET_WITHDRAW, send->transfer.handle);
}

static void commit_send(plait_request *send)
{
    if (send->state == REQUEST_OFFERED)
        send->endpoint->pending_sends--;
    send->state = REQUEST_COMMITTED;
}

static bool on_ask(plait_request *send, uint64_t receive, const void *payload, size_t bytes)
{
    struct share share;
    struct transfer *transfer = &send->transfer;
    if (bytes != sizeof share || transfer->asked)
        return false;
    memcpy(&share, payload, sizeof share);
    if (share.begin >= share.end || share.end > send->bytes)
        return false;
    commit_send(send);
    transfer->asked = true;
    transfer->peer_handle = receive;
    transfer->shared = share.begin;
    transfer->share_end = share.end;
    transfer->source_lent = share.pulling != 0;
    /* If the mapping fails, packets carry the share instead. */
    if (share.reach == REACH_HEAP)
        transfer->mapped = plait_endpoint_map(send->endpoint, share.place, share.end);
    transfer_schedule(send);
    return true;
}

static bool on_packet_for_send(plait_request *send, const struct packet *packet,
                               const void *payload, size_t bytes)
{
    enum packet_kind kind = packet_kind(packet);
    if (kind == PACKET_ASK)
        return on_ask(send, packet->second, payload, bytes);
    if (kind == PACKET_PULLED) {
        commit_send(send);
        send->transfer.source_lent = false;
        transfer_settle(send);
        return true;
    }
    if (send->state != REQUEST_OFFERED)
        return false;
    transfer_close(send);
    if (kind == PACKET_WITHDRAWN)
        request_withdrawn(send);
    else
        request_fail(send, PLAIT_ERR_PEER, "%s has left without receiving it",
                     send->endpoint->name);
    return true;
}

/* The receiver's side */

void rendezvous_accept(plait_request *receive, const struct offer *offer)
{
    plait_endpoint *from = receive->endpoint;
    if (!handle_issue(receive)) {
        endpoint_break(from, "no memory is left to receive its messages");
        endpoint_fail_request(from, receive);
        return;
    }
    struct transfer *transfer = &receive->transfer;
    transfer->peer_handle = offer->handle;
    transfer->pull_end = min_size(offer->bytes, receive->bytes);
    transfer->source_lent = true;
    transfer->place = offer->place;
    if (offer->reach == REACH_HEAP)
        transfer->mapped = plait_endpoint_map(from, offer->place, transfer->pull_end);
    transfer->has_address = offer->reach == REACH_ADDRESS && !receive->strided;
    transfer_schedule(receive);
}

static bool on_offer(plait_endpoint *from, plait_label label, const void *payload, size_t bytes)
{
    struct offer offer;
    if (bytes != sizeof offer || from->held_offers >= PLAIT_MAX_PENDING_SENDS)
        return false;
    memcpy(&offer, payload, sizeof offer);
    plait_request *receive = match_take_receive(from, label);
    if (receive != NULL) {
        match_commit(receive, from, label, offer.bytes);
        rendezvous_accept(receive, &offer);
    } else if (from->worker->closing) {
        send_handle(from, PACKET_DECLINED, offer.handle);
    } else {
        struct arrival *arrival =
            arrival_add(from, ARRIVAL_OFFER, label, offer.bytes, sizeof offer);
        if (arrival != NULL)
            memcpy(arrival->data, &offer, sizeof offer);
    }
    return true;
}

static uint64_t offered_handle(const struct arrival *arrival)
{
    struct offer offer;
    memcpy(&offer, arrival->data, sizeof offer);
    return offer.handle;
}

static void turn_down(struct arrival *arrival, enum packet_kind answer)
{
    plait_endpoint *from = arrival->endpoint;
    uint64_t handle = offered_handle(arrival);
    arrival_drop(arrival);
    send_handle(from, answer, handle);
}

/* An offer that is no longer here has matched, and the sender will hear of that instead. */
static void on_withdraw(plait_endpoint *from, uint64_t handle)
{
    list_for_each (node, &from->arrivals) {
        struct arrival *arrival = arrival_in_endpoint(node);
        if (arrival->kind == ARRIVAL_OFFER && offered_handle(arrival) == handle) {
            turn_down(arrival, PACKET_WITHDRAWN);
            return;
        }
    }
}

static bool on_packet_for_receive(plait_request *receive, const struct packet *packet,
                                  const void *payload, size_t bytes)
{
    struct transfer *transfer = &receive->transfer;
    if (!transfer->asked)
        return false;
    if (packet_kind(packet) == PACKET_PUSHED) {
        transfer->shared = transfer->share_end;
    } else {
        if (packet->second != transfer->shared || bytes > transfer->share_end - transfer->shared)
            return false;
        request_store(receive, transfer->shared, payload, bytes);
        transfer->shared += bytes;
    }
    transfer_settle(receive);
    return true;
}

/* Both sides */

static bool on_packet(plait_endpoint *from, const struct packet *packet, const void *payload,
                      size_t bytes)
{
    plait_request *request;
    switch (packet_kind(packet)) {
    case PACKET_OFFER:
        return on_offer(from, packet_label(packet), payload, bytes);
    case PACKET_WITHDRAW:
        on_withdraw(from, packet->first);
        return true;
    case PACKET_DATA:
    case PACKET_PUSHED:
        request = handle_find(from, packet->first, REQUEST_RECEIVE);
        return request != NULL && on_packet_for_receive(request, packet, payload, bytes);
    case PACKET_ASK:
    case PACKET_PULLED:
    case PACKET_WITHDRAWN:
    case PACKET_DECLINED:
        request = handle_find(from, packet->first, REQUEST_SEND);
        return request != NULL && on_packet_for_send(request, packet, payload, bytes);
    default:
        return false;
    }
}

void rendezvous_on_packet(plait_endpoint *from, const struct packet *packet, const void *payload,
                          size_t bytes)
{
    if (!on_packet(from, packet, payload, bytes))
        endpoint_break(from, "it sent a packet that fits no transfer");
}

void rendezvous_fail(plait_endpoint *endpoint)
{
    const struct handles *handles = &endpoint->worker->handles;
    for (uint32_t i = 0; i < handles->capacity && endpoint->transfers > 0; i++) {
        plait_request *request = handles->slots[i].request;
        if (request != NULL && request->endpoint == endpoint) {
            transfer_close(request);
            endpoint_fail_request(endpoint, request);
        }
    }
}

void rendezvous_decline_all(plait_worker *worker)
{
    list_for_each (node, &worker->arrivals)
        if (arrival_in_worker(node)->kind == ARRIVAL_OFFER)
            turn_down(arrival_in_worker(node), PACKET_DECLINED);
}
