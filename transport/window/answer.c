/* What an owner does for its holders. They check their own accesses, so one that does not fit its
 * lease is a breach of the protocol. */
#include "window/owner.h"

#include <stdlib.h>

/* The reading of a write's data by RDMA, which may outlast its partner. */
struct fetching {
    struct rdma rdma;
    struct window *window;
    struct partner *holder; /* NULL once it has gone */
    struct answer *answer;
    struct source source;
};

#define answer_of(pointer) container_of(pointer, struct answer, job)

static bool is_open(const struct answer *answer)
{
    return answer->job.run != NULL;
}

static void queue(struct partner *to, struct answer *answer,
                  bool (*run)(struct job *job, struct partner *partner), struct window *window)
{
    answer->job.run = run;
    answer->window = window;
    if (window != NULL)
        window->users++;
    partner_queue(to, &to->sending, &answer->job);
}

static void close_answer(struct answer *answer)
{
    list_remove(&answer->job.in_queue);
    if (answer->window != NULL)
        window_release(answer->window);
    *answer = (struct answer){0};
}

static struct packet reply(const struct answer *answer, enum packet_kind kind)
{
    return (struct packet){.code = kind, .first = answer->job.number};
}

/* NULL unless the peer's lease allows it. */
static struct window *window_for(const struct partner *holder, uint64_t slot, unsigned right,
                                 struct span span)
{
    struct window *window = granted_window(holder, slot);
    bool is_allowed = window != NULL && (window->rights & right) && span.bytes > 0 &&
                      span_fits(span, window->name.bytes);
    return is_allowed ? window : NULL;
}

/* Leases */

static bool send_grant(struct job *job, struct partner *to)
{
    struct answer *answer = answer_of(job);
    struct terms terms;
    size_t bytes = answer->window != NULL ? grant_describe(to, answer->window, &terms) : 0;
    if (!partner_send(to, reply(answer, PACKET_GRANT), bytes > 0 ? &terms : NULL, bytes))
        return false;
    close_answer(answer);
    return true;
}

static bool on_lease(struct partner *from, struct answer *answer, const void *payload, size_t bytes)
{
    struct window_name name;
    if (bytes != sizeof name)
        return false;
    memcpy(&name, payload, sizeof name);
    struct window *window = window_find(from->endpoint->worker, &name);
    if (window == NULL || window->is_recalled || window->worker->closing)
        queue(from, answer, send_grant, NULL);
    else if (granted_window(from, name.slot) != NULL)
        return false;
    else if (grant_create(from, window))
        queue(from, answer, send_grant, window);
    else
        endpoint_break(from->endpoint, "no memory is left to answer it");
    return true;
}

/* Reads */

static bool send_data(struct job *job, struct partner *to)
{
    struct answer *answer = answer_of(job);
    struct span *left = &answer->left;
    struct packet packet = {PACKET_GOT, job->number, left->offset};
    size_t sent = partner_stream(to, packet, answer->window->memory + left->offset, left->bytes);
    left->offset += sent;
    left->bytes -= sent;
    if (left->bytes == 0)
        close_answer(answer);
    return sent > 0;
}

static bool on_get(struct partner *from, struct answer *answer, uint64_t slot, const void *payload,
                   size_t bytes)
{
    if (bytes != sizeof answer->left)
        return false;
    memcpy(&answer->left, payload, bytes);
    struct window *window = window_for(from, slot, PLAIT_READ, answer->left);
    if (window != NULL)
        queue(from, answer, send_data, window);
    return window != NULL;
}

/* Writes */

bool answer_put(struct partner *from, const struct packet *packet, const void *payload,
                size_t bytes)
{
    struct span span = {packet->second, bytes};
    const struct window *window = window_for(from, packet->first, PLAIT_WRITE, span);
    if (window == NULL)
        return false;
    if (bytes > PACKET_WHOLE_BYTES)
        endpoint_take_payload(from->endpoint, window->memory + span.offset, payload, bytes, bytes);
    else
        memcpy(window->memory + span.offset, payload, bytes);
    return true;
}

static bool send_done(struct job *job, struct partner *to)
{
    if (!partner_send(to, reply(answer_of(job), PACKET_DONE), NULL, 0))
        return false;
    close_answer(answer_of(job));
    return true;
}

static void on_fetched(struct rdma *rdma, bool succeeded)
{
    struct fetching *fetching = container_of(rdma, struct fetching, rdma);
    if (fetching->holder != NULL) {
        fetching->answer->fetching = NULL;
        if (succeeded)
            queue(fetching->holder, fetching->answer, send_done, NULL);
    }
    window_release(fetching->window);
    free(fetching);
}

static bool start_fetching(struct fetching *fetching, uint64_t slot, size_t key_bytes)
{
    const struct source *source = &fetching->source;
    const plait_endpoint *from = fetching->holder->endpoint;
    struct window *window = window_for(fetching->holder, slot, PLAIT_WRITE, source->span);
    if (window == NULL || window->registration == NULL || !from->is_remote)
        return false;
    fetching->window = window;
    fetching->rdma = (struct rdma){.local = window->memory + source->span.offset,
                                   .bytes = source->span.bytes,
                                   .registration = window->registration,
                                   .address = source->address,
                                   .key = source->key,
                                   .key_bytes = key_bytes,
                                   .done = on_fetched};
    return from->link->backend->ops->start_rdma(from->link, &fetching->rdma);
}

static bool on_fetch(struct partner *from, struct answer *answer, uint64_t slot,
                     const void *payload, size_t bytes)
{
    if (bytes < offsetof(struct source, key) || bytes > sizeof(struct source))
        return false;
    struct fetching *fetching = malloc(sizeof *fetching);
    if (fetching == NULL) {
        endpoint_break(from->endpoint, "no memory is left to answer it");
        return true;
    }
    fetching->holder = from;
    fetching->answer = answer;
    memcpy(&fetching->source, payload, bytes);
    if (!start_fetching(fetching, slot, bytes - offsetof(struct source, key))) {
        free(fetching);
        return false;
    }
    fetching->window->users++;
    answer->fetching = fetching;
    answer->job.run = send_done;
    list_init(&answer->job.in_queue);
    return true;
}

/* All of them */

bool answer_question(struct partner *from, const struct packet *packet, const void *payload,
                     size_t bytes)
{
    if (packet->first >= MOST_QUESTIONS || is_open(&from->answers[packet->first]))
        return false;
    struct answer *answer = &from->answers[packet->first];
    answer->job.number = (uint8_t)packet->first;
    switch (packet_kind(packet)) {
    case PACKET_LEASE:
        return on_lease(from, answer, payload, bytes);
    case PACKET_GET:
        return on_get(from, answer, packet->second, payload, bytes);
    case PACKET_FETCH:
        return on_fetch(from, answer, packet->second, payload, bytes);
    default: /* a flush: packets come in order, so what was put is in place */
        queue(from, answer, send_done, NULL);
        return true;
    }
}

void answers_fail(struct partner *partner)
{
    for (size_t i = 0; i < MOST_QUESTIONS; i++) {
        struct answer *answer = &partner->answers[i];
        if (answer->fetching != NULL)
            answer->fetching->holder = NULL;
        if (is_open(answer))
            close_answer(answer);
    }
}
