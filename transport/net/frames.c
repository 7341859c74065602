/* Sending and receiving packets: the network's fast path. Nothing in a frame is trusted. */
#include "core/endpoint.h"
#include "net/net.h"

#include <stdlib.h>

/* Far more than a fabric holds in flight for one peer. */
enum { MOST_EARLY_BYTES = 64 << 20 };

/* A packet that has overtaken an earlier one. */
struct early {
    struct list in_link;
    uint32_t sequence;
    struct packet packet;
    size_t bytes;
    _Alignas(8) char payload[];
};

#define early_of(node) container_of(node, struct early, in_link)

/* Sequence numbers wrap. */
static bool is_before(uint32_t a, uint32_t b)
{
    return (int32_t)(a - b) < 0;
}

/* Sending */

static COLD void note_refusal(struct net_link *link, const struct lane *lane,
                              plait_rail_result result)
{
    struct net *net = net_of(link);
    const struct rail *rail = &net->fabric.rails[lane->rail];
    net->is_held_up = true;
    if (result == PLAIT_RAIL_FAILED)
        net_link_fail(link, "cannot be sent to over %s: %s", rail->info.device,
                      net->fabric.backend.last_failure(rail->handle));
}

static ALWAYS_INLINE bool transmit(struct net_link *link, const struct lane *lane,
                                   const struct packet *packet, const void *payload, size_t bytes)
{
    struct net *net = net_of(link);
    struct frame frame = {.link = link->peer_index,
                          .token = link->token,
                          .sequence = link->sent,
                          .received = link->received,
                          .code = packet->code,
                          .first = packet->first,
                          .second = packet->second};
    frame.seal = frame_seal(link->sealing, &frame, bytes);
    plait_rail_result result = net->fabric.backend.send(lane->peer, &frame, payload, bytes);
    net->interest = INTEREST_AFTER_TRAFFIC;
    if (unlikely(result != PLAIT_RAIL_OK))
        note_refusal(link, lane, result);
    return result == PLAIT_RAIL_OK;
}

ssize_t frame_send(struct link *base, const struct packet *packet, const void *payload,
                   size_t bytes)
{
    struct net_link *link = (struct net_link *)base;
    bytes = min_size(bytes, link->payload_bytes);
    if (unlikely(link->state != LINK_UP) || !transmit(link, link->lanes, packet, payload, bytes))
        return -1;
    link->sent++;
    /* The rail may have queued it, which a thread that is asleep on the rail cannot know. */
    worker_notify(base->backend->worker);
    return (ssize_t)bytes;
}

/* Receiving in order */

static bool takes_packets(const struct net_link *link)
{
    return link->has_come_up && link->state < LINK_LINGERING;
}

static void deliver(struct net_link *link, const struct packet *packet, const void *payload,
                    size_t bytes)
{
    link->received++;
    endpoint_receive(link->base.endpoint, packet, payload, bytes);
}

static struct early *take_first_early(struct net_link *link)
{
    struct early *early = early_of(list_take_first(&link->early));
    link->early_bytes -= sizeof *early + early->bytes;
    return early;
}

static NOINLINE void catch_up(struct net_link *link)
{
    while (takes_packets(link) && !list_is_empty(&link->early) &&
           early_of(link->early.next)->sequence == link->received) {
        struct early *early = take_first_early(link);
        deliver(link, &early->packet, early->payload, early->bytes);
        free(early);
    }
    net_of(link)->has_chores = true;
}

void frames_drop_early(struct net_link *link)
{
    while (!list_is_empty(&link->early))
        free(take_first_early(link));
}

static NOINLINE void hold(struct net_link *link, uint32_t sequence, const struct packet *packet,
                          const void *payload, size_t bytes)
{
    struct list *place = link->early.prev;
    while (place != &link->early && is_before(sequence, early_of(place)->sequence))
        place = place->prev;
    if (is_before(sequence, link->received) ||
        (place != &link->early && early_of(place)->sequence == sequence)) {
        net_of(link)->counters.dropped_packets++;
        return;
    }
    link->early_bytes += sizeof(struct early) + bytes;
    struct early *early =
        link->early_bytes <= MOST_EARLY_BYTES ? malloc(sizeof *early + bytes) : NULL;
    if (early == NULL) {
        endpoint_break(link->base.endpoint, "too many of its packets wait for a missing one");
        return;
    }
    *early = (struct early){.sequence = sequence, .packet = *packet, .bytes = bytes};
    copy_bytes(early->payload, payload, bytes);
    list_insert_after(place, &early->in_link);
    net_link_enter(link, link->state);
    catch_up(link);
}

/* Hellos */

void frames_send_hellos(struct net_link *link)
{
    for (unsigned i = 0; i < link->lane_count && link->state == LINK_PROVING; i++) {
        struct packet hello = {.code = FRAME_HELLO, .first = i};
        if ((link->hellos_owed & 1U << i) && transmit(link, &link->lanes[i], &hello, NULL, 0))
            link->hellos_owed &= (uint8_t) ~(1U << i);
    }
    net_of(link)->has_chores |= link->hellos_owed != 0;
    if (link->hellos_heard != (1U << link->lane_count) - 1 || link->has_come_up ||
        (link->state == LINK_PROVING && link->hellos_owed != 0))
        return;
    /* A peer may say hello, send and leave, and its goodbye outrun it all. */
    if (link->state == LINK_PROVING)
        net_link_enter(link, LINK_UP);
    link->has_come_up = true;
    net_of(link)->links_come_up++;
    endpoint_connected(link->base.endpoint);
    catch_up(link);
}

static COLD void on_hello(struct net_link *link, uint64_t lane)
{
    if (lane >= link->lane_count || (link->hellos_heard & 1U << lane)) {
        net_of(link)->counters.dropped_packets++;
        return;
    }
    link->hellos_heard |= (uint8_t)(1U << lane);
    if (!link->we_called)
        link->hellos_owed |= (uint8_t)(1U << lane);
    frames_send_hellos(link);
}

/* Checking */

static struct net_link *link_at(const struct net *net, uint32_t index)
{
    struct net_link *link = index < net->link_capacity ? net->links[index] : NULL;
    return link != NULL && link->lane_count > 0 ? link : NULL;
}

static bool is_sealed_for(const struct net_link *link, const struct frame *frame, size_t bytes)
{
    return frame->seal == frame_seal(link->unsealing, frame, bytes);
}

static struct net_link *link_with_token(const struct net *net, uint32_t token)
{
    for (uint32_t index = 0; index < net->link_capacity; index++)
        if (link_at(net, index) != NULL && net->links[index]->token == token)
            return net->links[index];
    return NULL;
}

/* If two of its index, token and seal agree, it is a peer's rather than a stranger's, and that
 * connection has lost a packet for good. */
static COLD void drop(struct net *net, const struct frame *frame, size_t bytes)
{
    net->counters.dropped_packets++;
    struct net_link *link = link_at(net, frame->link);
    if (link == NULL || (link->token != frame->token && !is_sealed_for(link, frame, bytes))) {
        link = link_with_token(net, frame->token);
        if (link == NULL || !is_sealed_for(link, frame, bytes))
            return;
    }
    if (link->state < LINK_LINGERING)
        endpoint_break(link->base.endpoint, "one of its packets was damaged on the way");
}

/* Handlers are promised aligned data; the rest of the core only copies. */
static bool can_pass_as_it_lies(const struct packet *packet, const void *payload)
{
    return packet_kind(packet) != PACKET_ACTIVE || (uintptr_t)payload % 8 == 0;
}

static NOINLINE const void *realign(const struct net *net, const void *payload, size_t bytes)
{
    copy_bytes(net->aligned, payload, bytes);
    return net->aligned;
}

void frame_receive(void *context, const void *header, size_t header_bytes, const void *payload,
                   size_t bytes)
{
    struct net *net = context;
    struct frame frame;
    if (unlikely(header_bytes != sizeof frame)) {
        net->counters.dropped_packets++;
        return;
    }
    memcpy(&frame, header, sizeof frame);
    struct net_link *link = link_at(net, frame.link);
    if (unlikely(link == NULL || link->token != frame.token || bytes > link->payload_bytes ||
                 !is_sealed_for(link, &frame, bytes))) {
        drop(net, &frame, bytes);
        return;
    }
    if (unlikely(link->state >= LINK_LINGERING))
        return;
    net->interest = INTEREST_AFTER_TRAFFIC;
    if (is_before(link->confirmed, frame.received))
        link->confirmed = frame.received;
    struct packet packet = {frame.code, frame.first, frame.second};
    if (unlikely(frame.code == FRAME_HELLO)) {
        on_hello(link, frame.first);
    } else if (unlikely(frame.sequence != link->received || !link->has_come_up)) {
        hold(link, frame.sequence, &packet, payload, bytes);
    } else {
        if (unlikely(!can_pass_as_it_lies(&packet, payload)))
            payload = realign(net, payload, bytes);
        deliver(link, &packet, payload, bytes);
        if (unlikely(!list_is_empty(&link->in_unsettled)))
            catch_up(link);
    }
}
