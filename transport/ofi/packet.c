/* Packets. Short ones are injected, and the rest pass through buffers of ours. */
#include "ofi/ofi.h"

#include <stdlib.h>
#include <sys/mman.h>

enum {
    LONGEST_INJECT = 256,
    CHUNK_BYTES = 512 << 10,
    SPARE_RECEIVES = 4,
    BYTES_PER_PEER = 512 << 10, /* of send buffers */
    /* With this much before the header, the payload starts on a cache line. */
    LEAD = CACHE_LINE - PLAIT_RAIL_HEADER_BYTES
};

struct buffer {
    struct operation operation;
    char *data;
    void *descriptor;
    plait_rail_peer *peer;
    unsigned confirms; /* this packet, and those injected just before it */
};

/* The pages are ours alone, since verbs may hide registered ones from a forked child. */
struct chunk {
    struct list node;
    char *pages;
    size_t bytes, count;
    struct fid_mr *mr;
    struct buffer buffers[];
};

static struct buffer *buffer_at(struct list *node)
{
    return container_of(node, struct buffer, operation.node);
}

static void free_chunk(struct chunk *chunk)
{
    if (chunk->mr)
        fi_close(&chunk->mr->fid);
    if (chunk->pages != MAP_FAILED)
        munmap(chunk->pages, chunk->bytes);
    free(chunk);
}

static bool map_chunk(plait_rail *rail, struct chunk *chunk, bool sends)
{
    chunk->pages =
        mmap(NULL, chunk->bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (chunk->pages == MAP_FAILED)
        return rail_fail(rail, "map buffers", -FI_ENOMEM);
    if (!memory_needs_descriptors(rail))
        return true;
    chunk->mr = memory_pin(rail, sends ? rail->sender : rail->main.ep, chunk->pages, chunk->bytes,
                           sends ? FI_SEND : FI_RECV);
    return chunk->mr != NULL;
}

/* Adds a chunk, but not beyond `most` buffers in all. */
static COLD bool grow(plait_rail *rail, struct pool *pool, size_t most)
{
    bool sends = pool == &rail->sends;
    size_t stride = round_up(LEAD + rail->packet_bytes, CACHE_LINE);
    size_t count = min_size((CHUNK_BYTES + stride - 1) / stride, most - pool->count);
    struct chunk *chunk = calloc(1, sizeof *chunk + count * sizeof chunk->buffers[0]);
    if (chunk == NULL)
        return rail_fail(rail, "allocate buffers", -FI_ENOMEM);
    chunk->count = count;
    chunk->bytes = count * stride;
    if (!map_chunk(rail, chunk, sends)) {
        free_chunk(chunk);
        return false;
    }
    for (size_t i = 0; i < count; i++) {
        struct buffer *buffer = &chunk->buffers[i];
        buffer->operation.kind = sends ? OPERATION_SEND : OPERATION_RECEIVE;
        buffer->data = chunk->pages + i * stride + LEAD;
        buffer->descriptor = chunk->mr ? fi_mr_desc(chunk->mr) : NULL;
        list_append(&pool->idle, &buffer->operation.node);
    }
    list_append(&pool->chunks, &chunk->node);
    pool->count += (unsigned)count;
    return true;
}

/* A receive that has just ended, or was never posted, is simply not found. */
static void cancel_receives(plait_rail *rail)
{
    list_for_each (node, &rail->receives.chunks) {
        struct chunk *chunk = container_of(node, struct chunk, node);
        for (size_t i = 0; i < chunk->count; i++)
            fi_cancel(&rail->main.ep->fid, &chunk->buffers[i].operation);
    }
    progress_discard(rail->main.cq);
}

void packets_deregister(plait_rail *rail)
{
    cancel_receives(rail);
    struct pool *pools[] = {&rail->sends, &rail->receives};
    for (size_t i = 0; i < ARRAY_LENGTH(pools); i++) {
        list_for_each (node, &pools[i]->chunks) {
            struct chunk *chunk = container_of(node, struct chunk, node);
            if (chunk->mr && fi_close(&chunk->mr->fid) == 0)
                chunk->mr = NULL;
        }
    }
}

void packets_free(plait_rail *rail)
{
    list_for_each (node, &rail->sends.chunks)
        free_chunk(container_of(node, struct chunk, node));
    list_for_each (node, &rail->receives.chunks)
        free_chunk(container_of(node, struct chunk, node));
}

/* Receiving */

static bool post_receive(plait_rail *rail, struct buffer *buffer)
{
    ssize_t error = fi_recv(rail->main.ep, buffer->data, rail->packet_bytes, buffer->descriptor,
                            FI_ADDR_UNSPEC, &buffer->operation);
    if (unlikely(error))
        list_append(&rail->receives.idle, &buffer->operation.node);
    return error == 0;
}

void packets_post_receives(plait_rail *rail)
{
    struct list *idle = &rail->receives.idle;
    while (!list_is_empty(idle) && post_receive(rail, buffer_at(list_take_first(idle)))) {
    }
}

/* There is one for each peer, because a peer that stops in mid-packet keeps it. */
bool packets_add_receives(plait_rail *rail)
{
    size_t most = min_size(rail->provider.info->rx_attr->size, MOST_RECEIVES);
    size_t spare = rail_has_trait(rail, TRAIT_HOARDS) ? BATCH : SPARE_RECEIVES;
    while (rail->receives.count < min_size(rail->peer_count + spare, most))
        if (!grow(rail, &rail->receives, most))
            return false;
    packets_post_receives(rail);
    return true;
}

void packet_received(plait_rail *rail, struct operation *operation, size_t bytes)
{
    struct buffer *buffer = container_of(operation, struct buffer, operation);
    bytes = min_size(bytes, rail->packet_bytes);
    size_t header_bytes = min_size(bytes, PLAIT_RAIL_HEADER_BYTES);
    if (likely(bytes > 0)) /* an empty one is only there to carry an acknowledgement */
        rail->events->received(rail->events->context, buffer->data, header_bytes,
                               buffer->data + header_bytes, bytes - header_bytes);
    post_receive(rail, buffer);
}

/* The packet was too long, or its connection ended part of the way through. */
void packet_discard(plait_rail *rail, struct operation *operation)
{
    list_append(&rail->receives.idle, &operation->node);
}

/* Sending */

static plait_rail_result pause_sending(plait_rail_peer *peer)
{
    plait_rail *rail = peer->rail;
    if (rail->retry_at == 0 || peer->send_backoff.until < rail->retry_at)
        rail->retry_at = peer->send_backoff.until;
    return PLAIT_RAIL_BUSY;
}

static COLD plait_rail_result refuse(plait_rail_peer *peer, ssize_t error)
{
    if (error == -FI_EAGAIN) {
        peer_back_off(peer, &peer->send_backoff);
        return pause_sending(peer);
    }
    peer->has_failed = true;
    rail_fail(peer->rail, "send", error);
    return PLAIT_RAIL_FAILED;
}

static ALWAYS_INLINE void assemble(char *packet, const void *header, const void *payload,
                                   size_t payload_bytes)
{
    memcpy(packet, header, PLAIT_RAIL_HEADER_BYTES);
    copy_bytes(packet + PLAIT_RAIL_HEADER_BYTES, payload, payload_bytes);
}

static ssize_t inject(plait_rail_peer *peer, const void *header, const void *payload,
                      size_t payload_bytes)
{
    char packet[LONGEST_INJECT];
    assemble(packet, header, payload, payload_bytes);
    ssize_t error = fi_inject(peer->rail->sender, packet, PLAIT_RAIL_HEADER_BYTES + payload_bytes,
                              peer->address);
    peer->injected += error == 0;
    return error;
}

/* The pool grows rather than wait, so the buffers that a frozen peer keeps starve no other. */
static ssize_t post_send(plait_rail_peer *peer, const void *header, const void *payload,
                         size_t payload_bytes)
{
    plait_rail *rail = peer->rail;
    struct pool *pool = &rail->sends;
    if (unlikely(list_is_empty(&pool->idle)) &&
        (pool->count == MOST_SENDS || !grow(rail, pool, MOST_SENDS)))
        return pool->count > 0 ? -FI_EAGAIN : -FI_ENOMEM;
    struct buffer *buffer = buffer_at(pool->idle.next);
    assemble(buffer->data, header, payload, payload_bytes);
    ssize_t error = fi_send(rail->sender, buffer->data, PLAIT_RAIL_HEADER_BYTES + payload_bytes,
                            buffer->descriptor, peer->address, &buffer->operation);
    if (unlikely(error))
        return error;
    list_take_first(&pool->idle);
    buffer->peer = peer;
    buffer->confirms = peer->injected + 1;
    peer->injected = 0;
    peer->sends++;
    return 0;
}

/* An inject has no completion, so every so often a short packet is sent the long way. That bounds
 * what the provider queues for one peer, and a full window always has a completion to come. */
plait_rail_result packet_send(plait_rail_peer *peer, const void *header, const void *payload,
                              size_t payload_bytes)
{
    plait_rail *rail = peer->rail;
    if (unlikely(peer->has_failed))
        return refuse(peer, -FI_ENOTCONN);
    if (unlikely(peer->unconfirmed >= rail->window ||
                 peer->sends * rail->packet_bytes >= BYTES_PER_PEER))
        return PLAIT_RAIL_BUSY;
    if (unlikely(peer->send_backoff.since) && rail_now() < peer->send_backoff.until)
        return pause_sending(peer);

    bool fits =
        PLAIT_RAIL_HEADER_BYTES + payload_bytes <= min_size(rail->inject_bytes, LONGEST_INJECT);
    ssize_t error = fits && peer->injected < rail->window / 2
                        ? inject(peer, header, payload, payload_bytes)
                        : post_send(peer, header, payload, payload_bytes);
    if (unlikely(error))
        return refuse(peer, error);
    peer->unconfirmed++;
    peer->send_backoff.since = 0;
    return PLAIT_RAIL_OK;
}

void packet_sent(plait_rail *rail, struct operation *operation, const char *failure)
{
    struct buffer *buffer = container_of(operation, struct buffer, operation);
    plait_rail_peer *peer = buffer->peer;
    peer->unconfirmed -= buffer->confirms;
    peer->sends--;
    peer->send_backoff.since = 0;                           /* a queue that was full has room */
    list_insert_after(&rail->sends.idle, &operation->node); /* it is still in the cache */
    if (unlikely(failure))
        peer_fail(peer, failure);
    if (unlikely(peer->is_disconnected))
        peer_release(peer);
}
