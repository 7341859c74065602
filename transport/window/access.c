/* A read or write of a window, from the call to its one completion. */
#include "core/options.h"
#include "memory/registration.h"
#include "window/holder.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#define access_in(node) container_of(node, struct access, in_partner)

/* The pool */

static struct access *take(plait_worker *worker)
{
    struct list *spare = &worker->windows.spare_accesses;
    return list_is_empty(spare) ? malloc(sizeof(struct access)) : access_in(list_take_first(spare));
}

static void give_back(plait_worker *worker, struct access *access)
{
    list_insert_after(&worker->windows.spare_accesses, &access->in_partner);
}

void access_pool_destroy(plait_worker *worker)
{
    while (!list_is_empty(&worker->windows.spare_accesses))
        free(take(worker));
}

/* Completion */

static void finish(struct access *access, plait_status status, const char *message)
{
    plait_endpoint *endpoint = access->endpoint;
    struct partner *owner = access->lease->owner;
    if (owner != NULL) {
        partner_forget(owner, &access->job);
        owner->access_count--;
    }
    list_remove(&access->in_partner);
    registration_release(endpoint->worker, access->registration);
    lease_release(access->lease);
    endpoint->transfers--;
    plait_request_complete(access->request, status, message);
    give_back(endpoint->worker, access);
}

void access_succeed(struct access *access)
{
    finish(access, PLAIT_OK, "");
}

static int describe(const struct access *access, char *text, size_t capacity)
{
    return snprintf(text, capacity,
                    "%s of %" PRIu64 " bytes at offset %" PRIu64 " of a window of %s: ",
                    access->writes ? "write" : "read", access->span.bytes, access->span.offset,
                    access->endpoint->name);
}

void access_fail(struct access *access, plait_status status, const char *format, ...)
{
    char message[PLAIT_ERROR_BYTES];
    int used = describe(access, message, sizeof message);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message + used, sizeof message - (size_t)used, format, arguments);
    va_end(arguments);
    finish(access, status, message);
}

void access_fail_with_peer(struct access *access)
{
    const char *failure = plait_endpoint_failure(access->endpoint);
    access_fail(access, PLAIT_ERR_PEER, "%s", *failure != '\0' ? failure : "the connection ended");
}

void accesses_fail(struct partner *owner)
{
    while (!list_is_empty(&owner->accesses)) {
        struct access *access = access_in(list_take_first(&owner->accesses));
        if (!access->is_in_network)
            access_fail_with_peer(access);
    }
}

static void withdraw(void *operation, plait_status why)
{
    struct access *access = operation;
    if (why == PLAIT_ERR_TIMEOUT)
        access_fail(access, why, "timed out after %g s before it could begin",
                    (double)access->request->timeout / SECOND);
    else
        access_fail(access, why, "canceled");
}

/* Beginning */

void access_commit(struct access *access)
{
    access->request->state = REQUEST_COMMITTED;
}

void access_begin(struct access *access)
{
    const struct lease *lease = access->lease;
    if (lease->state != LEASE_HELD)
        access_fail(access, PLAIT_ERR_STALE, "it has been dropped, or was never that peer's");
    else if (!(lease->terms.rights & (access->writes ? PLAIT_WRITE : PLAIT_READ)))
        access_fail(access, PLAIT_ERR_DENIED, "it was exposed without %s",
                    access->writes ? "PLAIT_WRITE" : "PLAIT_READ");
    else if (!span_fits(access->span, lease->name.bytes))
        access_fail(access, PLAIT_ERR_RANGE, "it has only %" PRIu64 " bytes", lease->name.bytes);
    else if (access->span.bytes == 0)
        access_succeed(access);
    else if (!direct_start(access))
        question_start(access);
}

/* What a call has been asked to do. */
struct order {
    bool writes;
    struct window_name name;
    struct span span;
    void *data;
};

static void launch(struct access *access, struct partner *owner)
{
    list_init(&access->job.in_queue);
    list_append(&owner->accesses, &access->in_partner);
    owner->access_count++;
    access->endpoint->transfers++;
    if (access->lease->state == LEASE_ASKED)
        list_append(&access->lease->waiting, &access->job.in_queue);
    else
        access_begin(access);
    partner_flush(owner);
}

/* Returns false without memory. */
static bool create(plait_endpoint *endpoint, const struct order *order, plait_request *request,
                   const plait_options *options)
{
    struct partner *owner = partner_of(endpoint);
    struct access *access = owner != NULL ? take(endpoint->worker) : NULL;
    if (access == NULL)
        return false;
    struct lease *lease = lease_acquire(owner, &order->name);
    if (lease == NULL) {
        give_back(endpoint->worker, access);
        return false;
    }
    *access = (struct access){.request = request,
                              .endpoint = endpoint,
                              .lease = lease,
                              .writes = order->writes,
                              .local = order->data,
                              .span = order->span};
    request->layer.withdraw = withdraw;
    request->layer.operation = access;
    request_configure(request, options);
    launch(access, owner);
    return true;
}

static plait_status check(const plait_endpoint *owner, const struct order *order,
                          const plait_options *options)
{
    const plait_worker *worker = owner->worker;
    if (order->data == NULL && order->span.bytes > 0)
        return plait_fail(worker, PLAIT_ERR_INVALID, "cannot %s NULL",
                          order->writes ? "write to a window from" : "read from a window into");
    if (options_block(options) && !worker_may_block(worker))
        return worker_refuse_to_block(worker);
    if (owner->partner != NULL && owner->partner->access_count >= PLAIT_MAX_PENDING_SENDS)
        return plait_fail(worker, PLAIT_ERR_NOMEM,
                          "%d accesses to windows of %s are pending, which is the limit; wait for "
                          "some first",
                          PLAIT_MAX_PENDING_SENDS, owner->name);
    if (worker->closing)
        return plait_fail(worker, PLAIT_ERR_CANCELED, "the worker is shutting down");
    return PLAIT_OK;
}

static COLD void fail_at_once(plait_endpoint *owner, const struct order *order,
                              plait_request *request)
{
    char message[PLAIT_ERROR_BYTES];
    struct access access = {.endpoint = owner, .writes = order->writes, .span = order->span};
    int used = describe(&access, message, sizeof message);
    snprintf(message + used, sizeof message - (size_t)used, "%s", plait_endpoint_failure(owner));
    plait_request_complete(request, PLAIT_ERR_PEER, message);
}

static plait_status start(plait_endpoint *owner, const struct order *order,
                          const plait_options *options)
{
    plait_status status = check(owner, order, options);
    if (status != PLAIT_OK)
        return status;
    plait_request *request = request_take(owner->worker, REQUEST_LAYER);
    if (request == NULL)
        return plait_fail(owner->worker, PLAIT_ERR_NOMEM, "no memory for a request");
    plait_endpoint_connect(owner);
    if (endpoint_is_gone(owner)) {
        request_configure(request, options);
        fail_at_once(owner, order, request);
    } else if (!create(owner, order, request, options)) {
        request_give_back(request);
        return plait_fail(owner->worker, PLAIT_ERR_NOMEM, "no memory to access a window");
    }
    return request_hand_over(request, options);
}

static plait_status submit(plait_endpoint *owner, const plait_window *window, struct order *order,
                           const plait_options *given)
{
    plait_worker *worker = owner != NULL ? owner->worker : NULL;
    plait_options options;
    plait_status status = plait_options_read(worker, given, 0, &options);
    if (status != PLAIT_OK)
        return status;
    if (owner == NULL || window == NULL)
        return plait_fail(worker, PLAIT_ERR_INVALID, "plait_window_%s: an argument is NULL",
                          order->writes ? "write" : "read");
    order->name = window_name(window);
    lock_enter(&worker->lock);
    status = start(owner, order, &options);
    lock_leave(&worker->lock);
    return status;
}

plait_status plait_window_read(plait_endpoint *owner, const plait_window *window, size_t offset,
                               void *data, size_t bytes, const plait_options *options)
{
    return submit(owner, window, &(struct order){.span = {offset, bytes}, .data = data}, options);
}

plait_status plait_window_write(plait_endpoint *owner, const plait_window *window, size_t offset,
                                const void *data, size_t bytes, const plait_options *options)
{
    struct order order = {.writes = true, .span = {offset, bytes}, .data = (void *)data};
    return submit(owner, window, &order, options);
}
