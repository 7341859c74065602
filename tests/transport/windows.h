/* What the tests of windows share. */
#ifndef TRANSPORT_WINDOWS_H
#define TRANSPORT_WINDOWS_H

#include "harness/harness.h"

enum { BOTH_WAYS = PLAIT_READ | PLAIT_WRITE, HANDLE_TAG = 1000 };

/* Exposes the memory, and sends the handle to the other side's `obtain`. */
static inline plait_window share(side *self, void *memory, size_t bytes, unsigned access)
{
    plait_window window;
    CHECK_OK(plait_window_expose(self->worker, memory, bytes, access, &window));
    CHECK_OK(plait_tag_send(self->peer, &window, sizeof window, TAG(HANDLE_TAG), NULL));
    return window;
}

static inline plait_window obtain(side *self)
{
    plait_window window;
    CHECK_OK(plait_tag_recv(self->worker, self->peer, &window, sizeof window, TAG(HANDLE_TAG), NULL,
                            NULL));
    return window;
}

/* The same, and takes the lease. The window must be readable. */
static inline plait_window obtain_leased(side *self)
{
    plait_window window = obtain(self);
    CHECK_OK(plait_window_read(self->peer, &window, 0, NULL, 0, NULL));
    return window;
}

/* Like `blank`, but from plait_worker_alloc if `is_shared`. */
static inline char *allocate(const side *self, size_t bytes, bool is_shared)
{
    void *memory = NULL;
    if (!is_shared)
        return blank(bytes);
    CHECK_OK(plait_worker_alloc(self->worker, bytes + GUARD_BYTES, &memory));
    memset(memory, UNTOUCHED, bytes + GUARD_BYTES);
    return memory;
}

static inline void release(const side *self, void *memory, bool is_shared)
{
    if (is_shared)
        CHECK_OK(plait_worker_free(self->worker, memory));
    else
        free(memory);
}

static inline plait_counters counters_of(plait_worker *worker)
{
    plait_counters counters = {.size = sizeof counters};
    CHECK_OK(plait_worker_counters(worker, &counters));
    return counters;
}

static inline plait_path path_to_peer(const side *self)
{
    plait_path path = {.size = sizeof path};
    CHECK_OK(plait_endpoint_path(self->peer, &path));
    return path;
}

#endif
