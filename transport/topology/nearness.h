/* How near two things are in hwloc's tree. These walk the chains of parents, because hwloc's own
 * helpers compare depths, which devices and NUMA nodes lack. */
#ifndef PLAIT_TOPOLOGY_NEARNESS_H
#define PLAIT_TOPOLOGY_NEARNESS_H

#include <hwloc.h>

#include <stdbool.h>

enum nearness { LOCAL, SAME_SOCKET, DISTANT };

static inline bool is_within(hwloc_obj_t object, hwloc_obj_t ancestor)
{
    while (object != NULL && object != ancestor)
        object = object->parent;
    return object != NULL;
}

/* How far up from `from` the first object is that holds `to` as well. */
static inline int steps_to_meet(hwloc_obj_t from, hwloc_obj_t to)
{
    int steps = 0;
    for (; !is_within(to, from); from = from->parent)
        steps++;
    return steps;
}

/* The part of the machine that a device is wired to. It may have no processors. */
static inline hwloc_obj_t attachment(hwloc_obj_t device)
{
    while (device->cpuset == NULL)
        device = device->parent;
    return device;
}

/* The smallest part of the machine that has the device and some of `cpus`. */
static inline hwloc_obj_t meeting_place(hwloc_obj_t device, hwloc_const_cpuset_t cpus)
{
    hwloc_obj_t part = attachment(device);
    while (part->parent != NULL && !hwloc_bitmap_intersects(part->cpuset, cpus))
        part = part->parent;
    return part;
}

static inline bool is_in_one_socket(hwloc_obj_t object)
{
    while (object != NULL && object->type != HWLOC_OBJ_PACKAGE)
        object = object->parent;
    return object != NULL;
}

static inline enum nearness nearness_of(hwloc_obj_t device, hwloc_const_cpuset_t cpus)
{
    hwloc_obj_t part = meeting_place(device, cpus);
    if (part == attachment(device))
        return LOCAL;
    return is_in_one_socket(part) ? SAME_SOCKET : DISTANT;
}

#endif
