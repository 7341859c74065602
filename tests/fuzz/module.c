#include "module.h"

#include <stdlib.h>
#include <string.h>

bool __wrap_module_load(const char *name, plait_backend *backend, char *reason);

struct module module;

struct plait_rail_peer {
    struct list in_rail;
    plait_rail *from, *to;
    void *token;
};

struct plait_rail_memory {
    struct list in_rail;
    plait_rail_range range;
    uint64_t key;
    unsigned transfers;
};

struct movement {
    struct list in_rail;
    plait_rail_peer *peer; /* NULL once it is disconnected */
    plait_rail_transfer transfer;
    uint64_t key;
};

#define flight_of(node) container_of(node, struct flight, in_rail)
#define movement_of(node) container_of(node, struct movement, in_rail)

static void *allocate(size_t bytes)
{
    void *memory = malloc(bytes);
    REQUIRE(memory != NULL);
    return memory;
}

/* Rails and peers */

static plait_rail *open_rail(const plait_rail_params *params, plait_rail_info *info, char *reason)
{
    static const char *const devices[] = {"a", "b"};
    (void)reason;
    plait_rail *rail = module.rails;
    while (rail->events != NULL)
        REQUIRE(++rail < module.rails + MODULE_RAILS);
    *rail = (plait_rail){.events = params->events};
    list_init(&rail->flights);
    list_init(&rail->transfers);
    list_init(&rail->peers);
    list_init(&rail->memories);
    *info = (plait_rail_info){.size = sizeof *info,
                              .provider = "memory",
                              .device = devices[strcmp(params->interface, "b") == 0],
                              .is_rdma = module.is_rdma,
                              .registration = module.registration,
                              .payload_bytes = MODULE_PAYLOAD_BYTES,
                              .transfer_bytes = 48 << 10,
                              .eager_bytes = 2 * MODULE_PAYLOAD_BYTES,
                              .fd = -1,
                              .address_bytes = 1,
                              .address = {(unsigned char)(rail - module.rails)}};
    return rail;
}

static void close_rail(plait_rail *rail)
{
    REQUIRE(list_is_empty(&rail->peers) && list_is_empty(&rail->transfers));
    REQUIRE(list_is_empty(&rail->memories) && !rail->is_in_progress);
    list_for_each (node, &rail->flights)
        module_drop(flight_of(node));
    rail->events = NULL;
}

static const char *last_failure(plait_rail *rail)
{
    (void)rail;
    return "the fuzzer wills it";
}

static plait_rail_peer *connect_peer(plait_rail *rail, const void *address, size_t address_bytes,
                                     void *token)
{
    REQUIRE(!rail->is_in_progress);
    require_readable(address, address_bytes);
    unsigned number = address_bytes == 1 ? *(const unsigned char *)address : MODULE_RAILS;
    if (number >= MODULE_RAILS || (module.mood & MOOD_FAILS_CALLS))
        return NULL;
    plait_rail_peer *peer = allocate(sizeof *peer);
    *peer = (plait_rail_peer){.from = rail, .to = &module.rails[number], .token = token};
    list_append(&rail->peers, &peer->in_rail);
    return peer;
}

static void disconnect_peer(plait_rail_peer *peer)
{
    REQUIRE(!peer->from->is_in_progress);
    list_for_each (node, &peer->from->transfers)
        if (movement_of(node)->peer == peer)
            movement_of(node)->peer = NULL;
    list_remove(&peer->in_rail);
    free(peer);
}

static plait_rail_result readiness(void)
{
    return module.mood & MOOD_FAILS_CALLS ? PLAIT_RAIL_FAILED
           : module.mood & MOOD_BUSY      ? PLAIT_RAIL_BUSY
                                          : PLAIT_RAIL_OK;
}

/* Packets */

struct flight *module_launch(plait_rail *to, const void *header, void *payload, size_t bytes)
{
    struct flight *flight = allocate(sizeof *flight);
    *flight =
        (struct flight){.header_bytes = sizeof flight->header, .bytes = bytes, .payload = payload};
    memcpy(flight->header, header, sizeof flight->header);
    if (module.mood & MOOD_REVERSES)
        list_insert_after(&to->flights, &flight->in_rail);
    else
        list_append(&to->flights, &flight->in_rail);
    return flight;
}

void module_drop(struct flight *flight)
{
    list_remove(&flight->in_rail);
    free(flight->payload);
    free(flight);
}

static plait_rail_result send_packet(plait_rail_peer *peer, const void *header, const void *payload,
                                     size_t bytes)
{
    REQUIRE(bytes <= MODULE_PAYLOAD_BYTES);
    if (readiness() != PLAIT_RAIL_OK || peer->to->events == NULL)
        return readiness();
    void *copy = allocate(bytes);
    if (bytes > 0)
        memcpy(copy, payload, bytes);
    module_launch(peer->to, header, copy, bytes);
    input_hear_words(module.input, (const char *)header + PLAIT_RAIL_HEADER_BYTES - 16, 16);
    if (bytes >= 32)
        input_hear_words(module.input, payload, bytes);
    return PLAIT_RAIL_OK;
}

/* Each part is copied to memory of just its length, so that ASan sees a step past it. */
static void land(const plait_rail *rail, struct flight *flight)
{
    size_t shift = (module.mood & MOOD_MISALIGNS) != 0;
    char *header = allocate(shift + flight->header_bytes),
         *payload = allocate(shift + flight->bytes);
    memcpy(header + shift, flight->header, flight->header_bytes);
    memcpy(payload + shift, flight->payload, flight->bytes);
    rail->events->received(rail->events->context, header + shift, flight->header_bytes,
                           payload + shift, flight->bytes);
    REQUIRE(memcmp(payload + shift, flight->payload, flight->bytes) == 0);
    free(payload);
    free(header);
    module_drop(flight);
}

/* Memory */

static plait_rail_memory *register_memory(plait_rail *rail, const plait_rail_range *range,
                                          plait_rail_key *key)
{
    if (module.mood & MOOD_FAILS_CALLS)
        return NULL;
    plait_rail_memory *memory = allocate(sizeof *memory);
    *memory = (plait_rail_memory){.range = *range, .key = ++module.last_key};
    list_append(&rail->memories, &memory->in_rail);
    key->bytes = sizeof memory->key;
    memcpy(key->data, &memory->key, sizeof memory->key);
    return memory;
}

static void deregister_memory(plait_rail *rail, plait_rail_memory *memory)
{
    (void)rail;
    REQUIRE(memory->transfers == 0);
    list_remove(&memory->in_rail);
    free(memory);
}

static bool allows(const plait_rail_memory *memory, uint64_t address, size_t bytes, unsigned uses)
{
    uint64_t offset = address - (uintptr_t)memory->range.base;
    return offset <= memory->range.bytes && bytes <= memory->range.bytes - offset &&
           (memory->range.uses & uses) == uses;
}

static plait_rail_result start_transfer(plait_rail_peer *peer, const plait_rail_transfer *transfer)
{
    unsigned use = transfer->writes ? PLAIT_RAIL_SOURCE : PLAIT_RAIL_DESTINATION;
    REQUIRE(transfer->bytes > 0);
    REQUIRE(allows(transfer->memory, (uintptr_t)transfer->local, transfer->bytes, use));
    require_readable(transfer->key, transfer->key_bytes);
    if (readiness() != PLAIT_RAIL_OK)
        return readiness();
    struct movement *movement = allocate(sizeof *movement);
    *movement = (struct movement){.peer = peer, .transfer = *transfer};
    if (transfer->key_bytes == sizeof movement->key)
        memcpy(&movement->key, transfer->key, sizeof movement->key);
    transfer->memory->transfers++;
    list_append(&peer->from->transfers, &movement->in_rail);
    return PLAIT_RAIL_OK;
}

/* Returns why it failed, or NULL. */
static const char *copy_across(const struct movement *movement)
{
    const plait_rail_transfer *transfer = &movement->transfer;
    require_readable(transfer->local, transfer->bytes);
    if (movement->peer == NULL || movement->peer->to->events == NULL ||
        (module.mood & MOOD_FAILS_TRANSFERS))
        return "the transfer was cut short";
    unsigned uses =
        PLAIT_RAIL_REMOTE | (transfer->writes ? PLAIT_RAIL_DESTINATION : PLAIT_RAIL_SOURCE);
    list_for_each (node, &movement->peer->to->memories) {
        const plait_rail_memory *memory = container_of(node, plait_rail_memory, in_rail);
        if (memory->key != movement->key ||
            !allows(memory, transfer->address, transfer->bytes, uses))
            continue;
        void *remote = (void *)(uintptr_t)transfer->address;
        memmove(transfer->writes ? remote : transfer->local,
                transfer->writes ? transfer->local : remote, transfer->bytes);
        return NULL;
    }
    return "the key opens no such memory";
}

static unsigned finish_transfers(plait_rail *rail)
{
    unsigned finished = 0;
    list_for_each (node, &rail->transfers) {
        struct movement *movement = movement_of(node);
        if (movement->peer != NULL && (module.mood & MOOD_HOLDS_TRANSFERS))
            continue;
        const char *failure = copy_across(movement);
        list_remove(node);
        movement->transfer.memory->transfers--;
        rail->events->transferred(movement->transfer.token, failure);
        free(movement);
        finished++;
    }
    return finished;
}

/* Progress */

static unsigned progress(plait_rail *rail)
{
    enum { PACKETS_PER_TURN = 16 };
    REQUIRE(!rail->is_in_progress);
    rail->is_in_progress = true;
    unsigned events = finish_transfers(rail);
    for (; !(module.mood & MOOD_HOLDS_PACKETS) && !list_is_empty(&rail->flights) &&
           events < PACKETS_PER_TURN;
         events++)
        land(rail, flight_of(list_take_first(&rail->flights)));
    if (rail->fails_a_peer && !list_is_empty(&rail->peers))
        rail->events->failed(container_of(rail->peers.next, plait_rail_peer, in_rail)->token,
                             last_failure(rail));
    rail->fails_a_peer = rail->is_in_progress = false;
    return events;
}

static int arm(plait_rail *rail)
{
    (void)rail;
    return 1;
}

bool __wrap_module_load(const char *name, plait_backend *backend, char *reason)
{
    (void)name;
    (void)reason;
    *backend = (plait_backend){.size = sizeof *backend,
                               .name = "module",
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
                               .transfer = start_transfer};
    return true;
}
