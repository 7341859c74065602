#include "core/handles.h"

#include <stdlib.h>

static bool grow(struct handles *handles)
{
    uint32_t capacity = handles->capacity > 0 ? 2 * handles->capacity : 64;
    struct handle_slot *slots = reallocarray(handles->slots, capacity, sizeof *slots);
    if (slots == NULL)
        return false;
    for (uint32_t i = handles->capacity; i < capacity; i++)
        slots[i] = (struct handle_slot){.next_free = i + 1};
    handles->slots = slots;
    handles->capacity = capacity;
    return true;
}

bool handle_issue(plait_request *request)
{
    struct handles *handles = &request->worker->handles;
    if (handles->first_free == handles->capacity && !grow(handles))
        return false;
    uint32_t index = handles->first_free;
    handles->first_free = handles->slots[index].next_free;
    handles->slots[index].request = request;
    handles->issued = handles->issued % UINT32_MAX + 1;
    request->transfer = (struct transfer){.handle = (uint64_t)handles->issued << 32 | index};
    request->endpoint->transfers++;
    return true;
}

void handle_revoke(plait_request *request)
{
    struct handles *handles = &request->worker->handles;
    uint32_t index = handle_index(request->transfer.handle);
    handles->slots[index] = (struct handle_slot){.next_free = handles->first_free};
    handles->first_free = index;
    request->endpoint->transfers--;
}

plait_request *handle_find(const plait_endpoint *endpoint, uint64_t handle, enum request_kind kind)
{
    const struct handles *handles = &endpoint->worker->handles;
    uint32_t index = handle_index(handle);
    plait_request *request = index < handles->capacity ? handles->slots[index].request : NULL;
    bool fits = request != NULL && request->transfer.handle == handle &&
                request->endpoint == endpoint && request->kind == kind;
    return fits ? request : NULL;
}
