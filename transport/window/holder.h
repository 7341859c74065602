/* The side that reads and writes a peer's windows. */
#ifndef PLAIT_WINDOW_HOLDER_H
#define PLAIT_WINDOW_HOLDER_H

#include "window/partner.h"

enum lease_state {
    LEASE_ASKED,
    LEASE_HELD,
    LEASE_RECALLED, /* it goes back when its accesses have ended */
    LEASE_ENDED     /* refused, or its owner has gone; only its accesses keep it */
};

struct lease {
    struct window_name name; /* first, as the key of the owner's tree */
    struct partner *owner;   /* NULL once it has gone */
    enum lease_state state;
    unsigned users;
    struct job job;      /* asks for it, and gives it back */
    struct list waiting; /* accesses, until the answer comes */
    char *mapped;
    struct terms terms;
};

/* One read or write. */
struct access {
    struct job job;
    struct list in_partner;
    plait_request *request;
    plait_endpoint *endpoint;
    struct lease *lease;
    bool writes;
    bool is_in_network; /* which has its memory until `rdma` is done */
    char *local;
    struct span span;
    size_t moved;
    struct registration *registration; /* of `local` */
    struct rdma rdma;
};

#define access_of(pointer) container_of(pointer, struct access, job)

/* lease.c */

/* The lease of that name, asked for if it is new, with one more user. NULL without memory. */
struct lease *lease_acquire(struct partner *owner, const struct window_name *name);
void lease_release(struct lease *lease);
bool lease_on_recall(struct partner *from, const void *payload, size_t bytes);
void leases_fail(struct partner *owner);

/* access.c */

/* Checks it against its lease, which is no longer LEASE_ASKED, and sets it going. */
void access_begin(struct access *access);
/* From here on it may have touched something, so it cannot be withdrawn. */
void access_commit(struct access *access);
void access_succeed(struct access *access);
COLD void access_fail(struct access *access, plait_status status, const char *format, ...)
    PLAIT_PRINTF(3, 4);
COLD void access_fail_with_peer(struct access *access);
void accesses_fail(struct partner *owner);
void access_pool_destroy(plait_worker *worker);

/* direct.c: without the owner's help. Returns false if there is no such way. */
bool direct_start(struct access *access);

/* question.c: moves what is left with the owner's help. */
void question_start(struct access *access);

#endif
