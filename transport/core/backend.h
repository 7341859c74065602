/* The line between the core and a backend.
 *
 * A backend carries packets to a peer, reliably and in order, and may offer access to the peer's
 * memory. Matching, rendezvous, flow control and timeouts are the core's. Every call in either
 * direction is made with the worker held. */
#ifndef PLAIT_CORE_BACKEND_H
#define PLAIT_CORE_BACKEND_H

#include <plait/layer.h>

#include <stdatomic.h>
#include <sys/types.h>

/* The core's header; the backend only carries it. */
struct packet {
    uint32_t code;
    uint64_t first, second;
};

/* A payload up to this size is sent whole or not at all. */
enum { PACKET_WHOLE_BYTES = 1000 };
/* And one up to this size takes the shortest path. */
enum { PACKET_SHORT_BYTES = 40 };

/* Each backend's own state begins with these. */
struct backend {
    const struct backend_ops *ops;
    plait_worker *worker;
    /* The core sets this while a thread waits in the worker, for peers' `presence`. */
    _Atomic bool *waiting;
};

struct link {
    struct backend *backend;
    plait_endpoint *endpoint;
    uint32_t room; /* `post` will take at least this many packets */
};

enum presence {
    PRESENCE_AWAY,     /* outside plait, so it may be long before it answers */
    PRESENCE_SLEEPING, /* waiting; a packet will wake it */
    PRESENCE_POLLING,
    PRESENCE_CLOSED /* it has given up its operations, so its memory can no longer be trusted */
};

struct backend_ops {
    const char *name;

    plait_status (*open)(plait_worker *worker, struct backend **backend);
    void (*close)(struct backend *backend);
    /* The worker has its key now. */
    plait_status (*accept)(struct backend *backend);
    void (*describe)(struct backend *backend, char *text, size_t capacity);
    bool (*reaches)(const struct backend *backend, const plait_address *address);

    /* Ends, now or later, in endpoint_connected or endpoint_gone. */
    void (*connect)(struct backend *backend, plait_endpoint *endpoint);
    /* Stops the traffic, and lets the peer know. Mappings stay. */
    void (*sever)(struct link *link);
    /* Severs and releases. Never called from within another of these operations. */
    void (*disconnect)(struct link *link);

    /* Returns how much of the payload went with the packet, or -1 if there is no room yet. */
    ssize_t (*send)(struct link *link, const struct packet *packet, const void *payload,
                    size_t bytes);
    /* Sends a short packet, for which the link has `room`. Its fields come in registers and it
     * cannot fail, so the caller has nothing to keep across the call. */
    void (*post)(struct link *link, const void *payload, size_t bytes, uint64_t first,
                 uint64_t second, uint32_t code);
    /* Hands arrivals to endpoint_receive, and returns how many. */
    unsigned (*progress)(struct backend *backend);
    /* Chores too slow for every progress; runs each millisecond, and before a sleep. Returns
     * whether one is left that only time will settle. */
    bool (*tend)(struct backend *backend);
    /* Asks peers to signal a watched descriptor, or to stop. Returns the previous state, which a
     * peer's signal also clears. */
    bool (*arm)(struct backend *backend, bool armed);

    void (*wake)(struct link *link);
    enum presence (*presence)(struct link *link);
    /* One of a table of words that both sides can reach, ours or the peer's; NULL past its end. */
    _Atomic uint32_t *(*shared_word)(struct link *link, bool ours, uint32_t index);
    /* A range of the peer's shared heap, or NULL. */
    void *(*map)(struct link *link, uint64_t offset, size_t bytes);
    /* Copies from any memory of the peer's without its help. Returns 0 or an errno. */
    int (*read)(struct link *link, void *to, uint64_t address, size_t bytes);
};

extern const struct backend_ops shm_backend;

/* What the core offers a backend */

/* Ties a link to its endpoint, from the start of connecting. */
void endpoint_attach(plait_endpoint *endpoint, struct link *link);
/* The link that is connecting or connected, if any. */
struct link *endpoint_live_link(const plait_endpoint *endpoint);
/* NULL if the worker has none for that address. */
plait_endpoint *endpoint_find(plait_worker *worker, const plait_address *address);
/* The endpoint for a peer that is calling; NULL without memory. */
plait_endpoint *endpoint_for_caller(plait_worker *worker, const plait_address *address);
/* Makes an endpoint whose peer had gone as good as new. */
void endpoint_revive(plait_endpoint *endpoint);
void endpoint_connected(plait_endpoint *endpoint);
/* `reason` follows the peer's name: "has died". Deliver what had arrived first. */
void endpoint_gone(plait_endpoint *endpoint, plait_peer_state state, const char *reason, ...)
    PLAIT_PRINTF(3, 4);
/* `payload` is 8-byte aligned, and the core may overwrite it. Returns false if it would rather take
 * no more just now. */
bool endpoint_receive(plait_endpoint *endpoint, const struct packet *packet, const void *payload,
                      size_t bytes);

/* Runs the callbacks that are due, and returns how many. They may close and open endpoints. */
unsigned worker_run_callbacks(plait_worker *worker);

/* A descriptor that the worker sleeps on. */
struct watch {
    int fd; /* -1 when there is none */
    void (*readable)(struct watch *watch);
};

bool worker_watch(plait_worker *worker, struct watch *watch);
/* Stops watching, and returns the descriptor. Safe from any handler. */
int worker_unwatch(plait_worker *worker, struct watch *watch);
/* The same, and closes it, if there is one. */
void worker_close_watch(plait_worker *worker, struct watch *watch);

const plait_key *worker_key(const plait_worker *worker);
int worker_heap_fd(const plait_worker *worker);

#endif
