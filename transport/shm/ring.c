/* Sending and receiving packets: the fast path of the shared-memory backend. */
#include "shm/shm.h"

#include <sys/socket.h>

enum { PACKETS_PER_POLL = 64 };

/* Positions count slots, and wrap. */
static bool is_before(uint32_t a, uint32_t b)
{
    return (int32_t)(a - b) < 0;
}

/* Waking */

static NOINLINE void signal_peer(struct shm_link *link)
{
    if (!atomic_exchange_explicit(&link->peer->asleep, false, memory_order_relaxed))
        return;
    if (link->socket.fd < 0)
        plait_worker_notify(link->base.backend->worker);
    else /* a full socket will wake it just as well */
        send(link->socket.fd, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
}

/* Unfenced on purpose; FIRST_SLEEP in core/sleep.c covers the gap. */
static ALWAYS_INLINE void wake_if_asleep(struct shm_link *link)
{
    if (unlikely(atomic_load_explicit(&link->peer->asleep, memory_order_relaxed)))
        signal_peer(link);
}

void shm_wake(struct link *base)
{
    wake_if_asleep((struct shm_link *)base);
}

/* Cells */

void cells_init(struct shm *shm)
{
    for (unsigned cell = 0; cell < CELL_COUNT; cell++)
        shm->next_cell[cell] = cell + 1 < CELL_COUNT ? (uint8_t)(cell + 1) : NO_CELL;
}

static void free_oldest_cell(struct shm *shm, struct shm_link *link)
{
    uint8_t cell = link->oldest_cell;
    link->oldest_cell = shm->next_cell[cell];
    link->cells_lent--;
    shm->next_cell[cell] = shm->free_cell;
    shm->free_cell = cell;
}

void cells_reclaim(struct shm_link *link)
{
    struct shm *shm = shm_of(link);
    /* Pairs with the release in poll_ring: the receiver has finished reading up to here. */
    uint32_t consumed = atomic_load_explicit(&link->out->consumed, memory_order_acquire);
    link->room_until = consumed + RING_SLOTS - 1;
    while (link->cells_lent > 0 && !is_before(consumed, shm->cell_free_at[link->oldest_cell]))
        free_oldest_cell(shm, link);
}

void cells_reclaim_all(struct shm_link *link)
{
    while (link->cells_lent > 0)
        free_oldest_cell(shm_of(link), link);
}

static void reclaim_from_every_link(struct shm *shm)
{
    for (unsigned bell = 0; bell < 64 * shm->bell_words; bell++)
        if (shm->links[bell] != NULL && shm->links[bell]->cells_lent > 0)
            cells_reclaim(shm->links[bell]);
}

static uint8_t lend_cell(struct shm *shm, struct shm_link *link)
{
    uint8_t cell = shm->free_cell;
    shm->free_cell = shm->next_cell[cell];
    if (link->cells_lent++ == 0)
        link->oldest_cell = cell;
    else
        shm->next_cell[link->newest_cell] = cell;
    link->newest_cell = cell;
    shm->cell_free_at[cell] = link->written + 1;
    return cell;
}

/* Sending */

static bool fits(const struct shm_link *link, uint32_t slots, bool with_cell)
{
    return !is_before(link->room_until, link->written + slots) &&
           (!with_cell || link->cells_lent < CELLS_PER_LINK);
}

static bool find_room(struct shm_link *link, uint32_t slots, bool with_cell)
{
    if (!fits(link, slots, with_cell))
        cells_reclaim(link);
    link->is_held_up = !fits(link, slots, with_cell);
    return !link->is_held_up;
}

static NOINLINE void ring_bell(const struct shm_link *link)
{
    /* Pairs with the acquire in answer_bells. */
    atomic_fetch_or_explicit(&link->peer->bells[link->peer_bell / 64],
                             UINT64_C(1) << link->peer_bell % 64, memory_order_release);
}

static ALWAYS_INLINE struct slot *next_slot(const struct shm_link *link)
{
    return &link->out->slots[link->written % RING_SLOTS];
}

/* The receiver will poll the slot after this packet, which must not look stamped. One slot is
 * always kept free for this. */
static ALWAYS_INLINE void clean_slot_after(struct shm_link *link, uint32_t slots)
{
    uint32_t end = link->written + slots;
    if (slots > 1)
        link->dirty_slots = RING_SLOTS + 1;
    if (unlikely(link->dirty_slots > 0)) {
        link->dirty_slots--;
        atomic_store_explicit(&link->out->slots[end % RING_SLOTS].stamp, 0, memory_order_relaxed);
    }
}

static ALWAYS_INLINE void publish(struct shm_link *link, const struct packet *packet,
                                  uint32_t stamp, uint32_t slots)
{
    struct slot *slot = next_slot(link);
    uint32_t position = link->written;
    link->written = position + slots;
    slot->code = packet->code;
    slot->first = packet->first;
    slot->second = packet->second;
    /* Pairs with the acquire in poll_ring. */
    atomic_store_explicit(&slot->stamp, stamp | lap_of(position), memory_order_release);
    if (unlikely(!atomic_load_explicit(&link->out->polled, memory_order_relaxed)))
        ring_bell(link);
    wake_if_asleep(link);
}

static ALWAYS_INLINE ssize_t send_inline(struct shm_link *link, const struct packet *packet,
                                         const void *payload, size_t bytes, uint32_t slots)
{
    clean_slot_after(link, slots);
    copy_bytes((char *)next_slot(link) + offsetof(struct slot, payload), payload, bytes);
    publish(link, packet, (uint32_t)bytes << STAMP_LENGTH_SHIFT, slots);
    return (ssize_t)bytes;
}

static NOINLINE ssize_t send_long(struct shm_link *link, const struct packet *packet,
                                  const void *payload, size_t bytes)
{
    struct shm *shm = shm_of(link);
    if (bytes > INLINE_BYTES) {
        if (!find_room(link, 1, true))
            return -1;
        if (shm->free_cell == NO_CELL)
            reclaim_from_every_link(shm);
    }
    /* If stalled peers hold every cell, the ring alone still gets the data through. */
    if (bytes <= INLINE_BYTES || shm->free_cell == NO_CELL) {
        bytes = min_size(bytes, INLINE_BYTES);
        uint32_t slots = slots_for(bytes);
        return find_room(link, slots, false) ? send_inline(link, packet, payload, bytes, slots)
                                             : -1;
    }
    bytes = min_size(bytes, CELL_BYTES);
    uint8_t cell = lend_cell(shm, link);
    memcpy(shm->porch->cells[cell], payload, bytes);
    clean_slot_after(link, 1);
    next_slot(link)->cell = cell;
    publish(link, packet, (uint32_t)bytes << STAMP_LENGTH_SHIFT | STAMP_IN_CELL, 1);
    return (ssize_t)bytes;
}

ssize_t shm_send(struct link *base, const struct packet *packet, const void *payload, size_t bytes)
{
    struct shm_link *link = (struct shm_link *)base;
    if (likely(bytes <= SLOT_PAYLOAD && link->written != link->room_until))
        return send_inline(link, packet, payload, bytes, 1);
    return send_long(link, packet, payload, bytes);
}

/* Receiving */

static ALWAYS_INLINE uint32_t next_stamp(const struct shm_link *link)
{
    const struct slot *slot = &link->in->slots[link->consumed % RING_SLOTS];
    uint32_t stamp = atomic_load_explicit(&slot->stamp, memory_order_acquire);
    return (stamp & STAMP_LAP) == lap_of(link->consumed) ? stamp : 0;
}

/* Returns whether to go on to the next packet. */
static ALWAYS_INLINE bool deliver(struct shm_link *link, uint32_t stamp)
{
    const struct slot *slot = &link->in->slots[link->consumed % RING_SLOTS];
    struct packet packet = {slot->code, slot->first, slot->second};
    size_t bytes = stamp >> STAMP_LENGTH_SHIFT;
    const void *payload = (const char *)slot + offsetof(struct slot, payload);
    bool is_sound = bytes <= INLINE_BYTES;
    if (unlikely(stamp & STAMP_IN_CELL)) {
        payload = link->peer->cells[slot->cell % CELL_COUNT];
        is_sound = bytes <= CELL_BYTES;
        link->consumed++;
    } else {
        link->consumed += slots_for(bytes);
    }
    if (unlikely(!is_sound)) {
        endpoint_gone(link->base.endpoint, PLAIT_PEER_LOST, "wrote a damaged packet");
        return false;
    }
    return endpoint_receive(link->base.endpoint, &packet, payload, bytes) && link->state == LINK_UP;
}

static NOINLINE unsigned poll_ring(struct shm_link *link, uint32_t stamp)
{
    unsigned count = 0;
    bool more;
    do {
        more = deliver(link, stamp);
        /* A cell goes back at once, so that the sender refills it while we empty the next. */
        if (unlikely(stamp & STAMP_IN_CELL))
            atomic_store_explicit(&link->in->consumed, link->consumed, memory_order_release);
    } while (++count < PACKETS_PER_POLL && more && (stamp = next_stamp(link)) != 0);
    atomic_store_explicit(&link->in->consumed, link->consumed, memory_order_release);
    link->was_active = true;
    if (unlikely(atomic_load_explicit(&link->in->wants_room, memory_order_relaxed))) {
        atomic_store_explicit(&link->in->wants_room, false, memory_order_relaxed);
        wake_if_asleep(link);
    }
    return count;
}

void ring_drain(struct shm_link *link)
{
    for (uint32_t stamp; link->state == LINK_UP && (stamp = next_stamp(link)) != 0;)
        poll_ring(link, stamp);
}

/* With many peers, polling every ring would cost more than a message. A few hot ones are polled,
 * and the senders of the rest ring a bell. */

static void mark_unread(struct shm *shm, const struct shm_link *link)
{
    shm->unread[link->bell / 64] |= UINT64_C(1) << link->bell % 64;
}

static bool promote(struct shm *shm, struct shm_link *link)
{
    shm->hot_is_contested |= shm->hot_count == HOT_LINKS;
    if (shm->hot_count == HOT_LINKS || link->state != LINK_UP)
        return false;
    shm->hot[shm->hot_count++] = link;
    link->is_hot = true;
    atomic_store_explicit(&link->in->polled, true, memory_order_relaxed);
    return true;
}

void hot_links_remove(struct shm_link *link)
{
    struct shm *shm = shm_of(link);
    if (!link->is_hot)
        return;
    unsigned place = 0;
    while (shm->hot[place] != link)
        place++;
    shm->hot[place] = shm->hot[--shm->hot_count];
    link->is_hot = false;
    atomic_store_explicit(&link->in->polled, false, memory_order_relaxed);
}

void hot_links_review(struct shm *shm)
{
    for (unsigned place = shm->hot_count; shm->hot_is_contested && place-- > 0;) {
        struct shm_link *link = shm->hot[place];
        if (!link->was_active)
            hot_links_remove(link);
        link->was_active = false;
    }
    shm->hot_is_contested = false;
    /* A sender may have seen `polled` just before it was cleared, and rung no bell. */
    for (unsigned bell = 0; bell < 64 * shm->bell_words; bell++) {
        const struct shm_link *link = shm->links[bell];
        if (link != NULL && link->state == LINK_UP && !link->is_hot && next_stamp(link) != 0)
            mark_unread(shm, link);
    }
}

static NOINLINE unsigned answer_bells(struct shm *shm, unsigned word)
{
    uint64_t bells = shm->unread[word];
    shm->unread[word] = 0;
    if (atomic_load_explicit(&shm->porch->bells[word], memory_order_relaxed) != 0)
        bells |= atomic_exchange_explicit(&shm->porch->bells[word], 0, memory_order_acquire);
    unsigned count = 0;
    for (; bells != 0; bells &= bells - 1) {
        struct shm_link *link = shm->links[64 * word + (unsigned)__builtin_ctzll(bells)];
        uint32_t stamp = link != NULL && link->state == LINK_UP ? next_stamp(link) : 0;
        if (stamp == 0 || link->is_hot)
            continue;
        count += poll_ring(link, stamp);
        if (!promote(shm, link))
            mark_unread(shm, link);
    }
    return count;
}

unsigned shm_progress(struct backend *base)
{
    struct shm *shm = (struct shm *)base;
    unsigned count = 0;
    for (unsigned place = 0; place < shm->hot_count; place++) {
        uint32_t stamp = next_stamp(shm->hot[place]);
        if (stamp != 0)
            count += poll_ring(shm->hot[place], stamp);
    }
    for (unsigned word = 0; word < shm->bell_words; word++)
        if (unlikely(atomic_load_explicit(&shm->porch->bells[word], memory_order_relaxed) |
                     shm->unread[word]))
            count += answer_bells(shm, word);
    return count;
}
