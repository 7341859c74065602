/* The example backend, with a fault that the `provider` setting names. */
#define plait_backend_entry sound_backend
#include "examples/backend/datagram.c" /* NOLINT(bugprone-suspicious-include): it is wrapped */
#undef plait_backend_entry

#include "support/random.h"

#include <signal.h>

/* The hello and a few packets come before it. */
enum { VICTIM = 4, MOST_RAILS = 16 };

static struct faults {
    char name[32];
    unsigned sent;
    plait_rail_events events; /* what the sound backend is given */
    const plait_rail_events *real_events;
    plait_rail_peer *held_for;
    size_t held_bytes;
    char held[PLAIT_RAIL_HEADER_BYTES + PAYLOAD_BYTES];
    void *stalled; /* a transfer's token */
    unsigned polls_until_failure;
} all_faults[MOST_RAILS];

/* Apart from the rest, since every thread searches these. */
static _Atomic(plait_rail *) all_rails[MOST_RAILS];

static size_t slot_of(const plait_rail *rail)
{
    size_t slot = 0;
    while (all_rails[slot] != rail)
        slot++;
    return slot;
}

static struct faults *faults_of(const plait_rail *rail)
{
    return &all_faults[slot_of(rail)];
}

static bool has(const struct faults *faults, const char *name)
{
    return strcmp(faults->name, name) == 0;
}

static void receive_unaligned(void *context, const void *header, size_t header_bytes,
                              const void *payload, size_t bytes)
{
    const struct faults *faults = context;
    char *copy = malloc(1 + bytes);
    memcpy(copy + 1, payload, bytes);
    faults->real_events->received(faults->real_events->context, header, header_bytes, copy + 1,
                                  bytes);
    free(copy);
}

static void ignore(int number)
{
    (void)number;
}

static plait_rail *open_faulty(const plait_rail_params *params, plait_rail_info *info,
                               char reason[PLAIT_RAIL_REASON_BYTES])
{
    struct faults *faults = faults_of(NULL);
    *faults = (struct faults){.events = *params->events, .real_events = params->events};
    snprintf(faults->name, sizeof faults->name, "%s", params->provider ? params->provider : "");
    plait_rail_params changed = *params;
    changed.needs_rdma = false;
    if (has(faults, "unaligned")) {
        faults->events.received = receive_unaligned;
        faults->events.context = faults;
        changed.events = &faults->events;
    }
    plait_rail *rail = open_rail(&changed, info, reason);
    all_rails[slot_of(NULL)] = rail;
    signal(SIGINT, ignore);
    if (params->device != NULL)
        info->device = strchr(params->device, 'a') ? "a" : strchr(params->device, 'b') ? "b" : "c";
    if (has(faults, "foreign"))
        info->provider = "foreign";
    if (has(faults, "costly"))
        info->registration = PLAIT_RAIL_COSTLY;
    if (has(faults, "packets"))
        info->registration = PLAIT_RAIL_NO_TRANSFERS;
    if (has(faults, "cramped"))
        info->payload_bytes = 100;
    if (has(faults, "unwatchable"))
        info->fd = -1;
    return rail;
}

static void close_faulty(plait_rail *rail)
{
    all_rails[slot_of(rail)] = NULL;
    close_rail(rail);
}

static plait_rail_peer *connect_faulty(plait_rail *rail, const void *address, size_t bytes,
                                       void *token)
{
    rail->error = EMFILE;
    return has(faults_of(rail), "aloof") ? NULL : connect_peer(rail, address, bytes, token);
}

static void release_held(struct faults *faults)
{
    if (faults->held_for != NULL &&
        send_packet(faults->held_for, faults->held, faults->held + PLAIT_RAIL_HEADER_BYTES,
                    faults->held_bytes) != PLAIT_RAIL_BUSY)
        faults->held_for = NULL;
}

static void send_noise(plait_rail_peer *peer, unsigned seed)
{
    prng generator = prng_seeded(seed);
    uint64_t noise[16];
    for (size_t i = 0; i < 16; i++)
        noise[i] = i == 0 && seed % 2 ? (uint64_t)seed << 32 : prng_next(&generator);
    send(peer->socket, noise, prng_below(&generator, sizeof noise), 0);
}

static plait_rail_result send_faulty(plait_rail_peer *peer, const void *header, const void *payload,
                                     size_t bytes)
{
    struct faults *faults = faults_of(peer->rail);
    unsigned number = faults->sent++;
    unsigned char copy[PLAIT_RAIL_HEADER_BYTES];
    memcpy(copy, header, sizeof copy);
    if (has(faults, "mute") || (has(faults, "lose") && number == VICTIM))
        return PLAIT_RAIL_OK;
    if (has(faults, "refuse") && number >= VICTIM)
        return PLAIT_RAIL_FAILED;
    if (has(faults, "reorder") && faults->held_for == NULL) {
        faults->held_for = peer;
        faults->held_bytes = bytes;
        memcpy(faults->held, header, sizeof copy);
        if (bytes > 0)
            memcpy(faults->held + sizeof copy, payload, bytes);
        return PLAIT_RAIL_OK;
    }
    if (strncmp(faults->name, "flip", 4) == 0 && number == VICTIM)
        copy[strtoul(faults->name + 4, NULL, 10)] ^= 0x10;
    if (has(faults, "garble") && number == VICTIM)
        memset(copy, 0xff, sizeof copy);
    if (has(faults, "shorten") && number == VICTIM)
        bytes--;
    plait_rail_result result = send_packet(peer, copy, payload, bytes);
    if (has(faults, "twice") && result == PLAIT_RAIL_OK)
        send_packet(peer, copy, payload, bytes);
    if (has(faults, "noise"))
        send_noise(peer, number);
    return result;
}

static unsigned progress_faulty(plait_rail *rail)
{
    struct faults *faults = faults_of(rail);
    release_held(faults);
    if (faults->polls_until_failure > 0 && --faults->polls_until_failure == 0)
        rail->events->transferred(faults->stalled, "it was abandoned");
    return progress(rail);
}

static int arm_faulty(plait_rail *rail)
{
    const struct faults *faults = faults_of(rail);
    return faults->held_for != NULL || faults->polls_until_failure > 0 ? 1 : arm(rail);
}

static void disconnect_faulty(plait_rail_peer *peer)
{
    struct faults *faults = faults_of(peer->rail);
    faults->held_for = NULL;
    if (faults->stalled != NULL)
        faults->polls_until_failure = 1000;
    disconnect_peer(peer);
}

static plait_rail_memory *register_faulty(plait_rail *rail, const plait_rail_range *range,
                                          plait_rail_key *key)
{
    rail->error = ENOMEM;
    return has(faults_of(rail), "unpinnable") ? NULL : register_memory(rail, range, key);
}

static plait_rail_result transfer_faulty(plait_rail_peer *peer, const plait_rail_transfer *wanted)
{
    struct faults *faults = faults_of(peer->rail);
    plait_rail_transfer changed = *wanted;
    if (has(faults, "misread"))
        changed.address = 0;
    if (!has(faults, "stall"))
        return transfer(peer, &changed);
    faults->stalled = wanted->token;
    return PLAIT_RAIL_OK;
}

PLAIT_API const plait_backend *plait_backend_entry(void);

const plait_backend *plait_backend_entry(void)
{
    static plait_backend backend;
    backend = *sound_backend();
    backend.open = open_faulty;
    backend.close = close_faulty;
    backend.connect = connect_faulty;
    backend.send = send_faulty;
    backend.progress = progress_faulty;
    backend.arm = arm_faulty;
    backend.disconnect = disconnect_faulty;
    backend.register_memory = register_faulty;
    backend.transfer = transfer_faulty;
    return &backend;
}
