/* What a worker keeps about a connected peer with which it has to do over windows, in either role.
 */
#ifndef PLAIT_WINDOW_PARTNER_H
#define PLAIT_WINDOW_PARTNER_H

#include "core/endpoint.h"
#include "window/protocol.h"

/* The most that one job moves before the next has its turn. */
enum { JOB_PIECE_BYTES = 512 << 10 };

struct partner;

/* Something to be sent, or done here. It stays in its queue until it removes itself. */
struct job {
    struct list in_queue;
    /* Returns false, having done nothing, if it must wait. */
    bool (*run)(struct job *job, struct partner *partner);
    /* The rest is for questions. The first takes a packet of the answer, if it fits. */
    bool (*on_answer)(struct job *job, const struct packet *packet, const void *payload,
                      size_t bytes);
    bool has_number;
    uint8_t number;
};

/* The owner's side of an open question. */
struct answer {
    struct job job;
    struct window *window; /* kept from being dropped; NULL if the answer needs none */
    struct span left;      /* of a GET */
    struct fetching *fetching;
};

struct partner {
    plait_endpoint *endpoint;
    plait_request turn; /* among the worker's `moving` while there are jobs */
    struct list sending;
    struct list local_work; /* which needs no room in the link */

    /* As a holder. */
    void *leases; /* tsearch, by name */
    struct list accesses;
    unsigned access_count;
    bool refuses_attach[2]; /* to read, and to write */
    uint64_t open_questions;
    struct job *questions[MOST_QUESTIONS];
    struct list unnumbered; /* questions that wait for another to close */

    /* As an owner. */
    void *grants; /* tsearch, by slot */
    struct answer answers[MOST_QUESTIONS];
};

/* NULL without memory. The peer must not have gone. */
struct partner *partner_of(plait_endpoint *endpoint);
void partner_queue(struct partner *partner, struct list *queue, struct job *job);
/* Sends what it can without waiting for the next progress. */
void partner_flush(struct partner *partner);

/* Queues the job for sending, once it has a number. */
void partner_ask(struct partner *partner, struct job *job);
/* Takes a job from its queue, and closes its question if it has one. */
void partner_forget(struct partner *partner, struct job *job);

/* A packet that is sent whole or not at all. */
bool partner_send(const struct partner *partner, struct packet packet, const void *payload,
                  size_t bytes);
/* Sends a piece of the data in packets whose `second` counts on. Returns how much went. */
size_t partner_stream(const struct partner *partner, struct packet packet, const char *data,
                      size_t bytes);

#endif
