/* The leases that a worker holds on its peers' windows. Each is kept until it is recalled. */
#include "window/holder.h"

#include <search.h>
#include <stdlib.h>

#define lease_of(pointer) container_of(pointer, struct lease, job)

static int compare_names(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct window_name));
}

static struct lease *find(const struct partner *owner, const struct window_name *name)
{
    struct lease **found = tfind(name, &owner->leases, compare_names);
    return found != NULL ? *found : NULL;
}

/* Taking */

static bool send_question(struct job *job, struct partner *owner)
{
    const struct window_name *name = &lease_of(job)->name;
    struct packet packet = {.code = PACKET_LEASE, .first = job->number};
    if (!partner_send(owner, packet, name, sizeof *name))
        return false;
    list_remove(&job->in_queue);
    return true;
}

static bool accept_terms(struct lease *lease, const void *payload, size_t bytes)
{
    struct terms *terms = &lease->terms;
    plait_endpoint *owner = lease->owner->endpoint;
    if (bytes < offsetof(struct terms, key) || bytes > sizeof *terms)
        return false;
    memcpy(terms, payload, bytes);
    if (bytes != offsetof(struct terms, key) + terms->key_bytes ||
        (terms->reach != REACH_NONE && owner->is_remote != (terms->reach == REACH_REGISTERED)))
        return false;
    /* If the mapping fails, packets carry the data instead. */
    if (terms->reach == REACH_HEAP)
        lease->mapped = plait_endpoint_map(owner, terms->place, lease->name.bytes);
    return true;
}

static bool on_grant(struct job *job, const struct packet *packet, const void *payload,
                     size_t bytes)
{
    struct lease *lease = lease_of(job);
    if (packet_kind(packet) != PACKET_GRANT || (bytes > 0 && !accept_terms(lease, payload, bytes)))
        return false;
    partner_forget(lease->owner, job);
    lease->state = bytes > 0 ? LEASE_HELD : LEASE_ENDED;
    if (lease->state == LEASE_ENDED)
        tdelete(lease, &lease->owner->leases, compare_names);
    lease->users++;
    while (!list_is_empty(&lease->waiting))
        access_begin(container_of(list_take_first(&lease->waiting), struct access, job.in_queue));
    lease_release(lease);
    return true;
}

static struct lease *ask(struct partner *owner, const struct window_name *name)
{
    struct lease *lease = malloc(sizeof *lease);
    if (lease == NULL)
        return NULL;
    *lease = (struct lease){
        .name = *name, .owner = owner, .job = {.run = send_question, .on_answer = on_grant}};
    if (tsearch(lease, &owner->leases, compare_names) == NULL) {
        free(lease);
        return NULL;
    }
    list_init(&lease->waiting);
    partner_ask(owner, &lease->job);
    return lease;
}

struct lease *lease_acquire(struct partner *owner, const struct window_name *name)
{
    struct lease *lease = find(owner, name);
    if (lease == NULL)
        lease = ask(owner, name);
    if (lease != NULL)
        lease->users++;
    return lease;
}

/* Giving back */

static void forget(struct lease *lease)
{
    partner_forget(lease->owner, &lease->job);
    tdelete(lease, &lease->owner->leases, compare_names);
    free(lease);
}

static bool send_release(struct job *job, struct partner *owner)
{
    struct lease *lease = lease_of(job);
    struct packet packet = {.code = PACKET_RELEASE, .first = lease->name.slot};
    if (!partner_send(owner, packet, NULL, 0))
        return false;
    forget(lease);
    return true;
}

static void settle(struct lease *lease)
{
    bool is_queued = !list_is_empty(&lease->job.in_queue);
    if (lease->users > 0)
        return;
    if (lease->state == LEASE_ENDED) {
        free(lease);
    } else if (lease->state == LEASE_ASKED && is_queued) { /* nobody wants it any more */
        forget(lease);
    } else if (lease->state == LEASE_RECALLED && !is_queued) {
        lease->job.run = send_release;
        partner_queue(lease->owner, &lease->owner->sending, &lease->job);
    }
}

void lease_release(struct lease *lease)
{
    lease->users--;
    settle(lease);
}

bool lease_on_recall(struct partner *from, const void *payload, size_t bytes)
{
    struct window_name name;
    if (bytes != sizeof name)
        return false;
    memcpy(&name, payload, sizeof name);
    struct lease *lease = find(from, &name);
    if (lease == NULL || lease->state != LEASE_HELD)
        return false;
    lease->state = LEASE_RECALLED;
    settle(lease);
    return true;
}

static void lose(void *node)
{
    struct lease *lease = node;
    list_remove(&lease->job.in_queue);
    lease->owner = NULL;
    lease->state = LEASE_ENDED;
    settle(lease);
}

void leases_fail(struct partner *owner)
{
    tdestroy(owner->leases, lose);
}
