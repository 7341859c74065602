/* Handles name requests on the wire, so that a stale or forged one reaches nothing. */
#ifndef PLAIT_CORE_HANDLES_H
#define PLAIT_CORE_HANDLES_H

#include "core/endpoint.h"

struct handle_slot {
    plait_request *request; /* NULL if free */
    uint32_t next_free;
};

static inline uint32_t handle_index(uint64_t handle)
{
    return (uint32_t)handle;
}

/* Never 0. */
static inline uint32_t handle_serial(uint64_t handle)
{
    return (uint32_t)(handle >> 32);
}

/* Sets request->transfer.handle. Returns false without memory. */
bool handle_issue(plait_request *request);
void handle_revoke(plait_request *request);
/* NULL unless it is a request of this kind with this peer. */
plait_request *handle_find(const plait_endpoint *endpoint, uint64_t handle, enum request_kind kind);

#endif
