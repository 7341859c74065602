/* Accesses that the owner carries out for us. */
#include "memory/registration.h"
#include "window/holder.h"

#include <plait/backend.h>

static struct span rest_of(const struct access *access)
{
    return (struct span){access->span.offset + access->moved, access->span.bytes - access->moved};
}

/* The access then waits in no queue for its answer. */
static bool ask(struct access *access, enum packet_kind kind, const void *payload, size_t bytes)
{
    struct packet packet = {kind, access->job.number, access->lease->name.slot};
    if (!partner_send(access->lease->owner, packet, payload, bytes))
        return false;
    access_commit(access);
    list_remove(&access->job.in_queue);
    return true;
}

/* Reads */

static bool send_get(struct job *job, struct partner *owner)
{
    struct span rest = rest_of(access_of(job));
    (void)owner;
    return ask(access_of(job), PACKET_GET, &rest, sizeof rest);
}

static bool on_got(struct job *job, const struct packet *packet, const void *payload, size_t bytes)
{
    struct access *access = access_of(job);
    struct span rest = rest_of(access);
    if (packet_kind(packet) != PACKET_GOT || packet->second != rest.offset || bytes == 0 ||
        bytes > rest.bytes)
        return false;
    char *to = access->local + access->moved;
    if (bytes > PACKET_WHOLE_BYTES)
        endpoint_take_payload(access->endpoint, to, payload, bytes, access->span.bytes);
    else
        memcpy(to, payload, bytes);
    access->moved += bytes;
    if (bytes == rest.bytes)
        access_succeed(access);
    return true;
}

/* Writes */

static bool send_put(struct job *job, struct partner *owner)
{
    struct access *access = access_of(job);
    struct span rest = rest_of(access);
    struct packet packet = {PACKET_PUT, access->lease->name.slot, rest.offset};
    size_t sent = partner_stream(owner, packet, access->local + access->moved, rest.bytes);
    access->moved += sent;
    if (sent > 0)
        access_commit(access);
    return (sent == rest.bytes && ask(access, PACKET_FLUSH, NULL, 0)) || sent > 0;
}

static bool send_fetch(struct job *job, struct partner *owner)
{
    struct access *access = access_of(job);
    size_t key_bytes = access->registration->key_bytes;
    struct source source = {.span = access->span, .address = (uintptr_t)access->local};
    (void)owner;
    memcpy(source.key, access->registration->key, key_bytes);
    return ask(access, PACKET_FETCH, &source, offsetof(struct source, key) + key_bytes);
}

static bool on_done(struct job *job, const struct packet *packet, const void *payload, size_t bytes)
{
    (void)payload;
    if (packet_kind(packet) != PACKET_DONE || bytes != 0)
        return false;
    access_succeed(access_of(job));
    return true;
}

static bool is_worth_fetching(const struct access *access)
{
    const struct terms *terms = &access->lease->terms;
    return terms->reach == REACH_REGISTERED && terms->owner_fetches &&
           access->span.bytes > access->endpoint->link->eager_limit;
}

void question_start(struct access *access)
{
    if (access->writes && is_worth_fetching(access))
        access->registration =
            registration_acquire(access->endpoint->worker, access->local, access->span.bytes,
                                 PLAIT_RAIL_SOURCE | PLAIT_RAIL_REMOTE);
    access->job.run = !access->writes                ? send_get
                      : access->registration != NULL ? send_fetch
                                                     : send_put;
    access->job.on_answer = access->writes ? on_done : on_got;
    partner_ask(access->lease->owner, &access->job);
}
