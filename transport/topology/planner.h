/* The steps of a placement. GPUs are dealt out first, cores follow them, and memory and NICs follow
 * those. Each step depends only on the machine and the bindings, never on who is asking. */
#ifndef PLAIT_TOPOLOGY_PLANNER_H
#define PLAIT_TOPOLOGY_PLANNER_H

#include "topology/machine.h"

/* One rank. */
struct seat {
    hwloc_cpuset_t allowed; /* its binding */
    hwloc_cpuset_t wanted;  /* the part of that which is near its GPU */
    hwloc_cpuset_t cpus;    /* its share of that */
    hwloc_obj_t memory;
    struct device *gpu;   /* NULL if the machine has none */
    struct device **nics; /* has room for all of the machine's */
    int nic_count;
};

struct planner {
    struct machine machine;
    struct seat *seats;
    int ranks;
    hwloc_cpuset_t taken; /* these two are any step's to use */
    hwloc_cpuset_t scratch;
};

/* The steps, in order. False means no memory. */
bool assign_gpus(struct planner *planner);
bool assign_cores(struct planner *planner);
void assign_memory(struct planner *planner);
void assign_nics(struct planner *planner);

/* divide.c: sets the `cpus` of some seats to even shares of `pool`. */
bool divide_cores(const struct machine *machine, hwloc_const_cpuset_t pool,
                  struct seat *const *seats, int count);

/* reasons.c */

enum { REASON_BYTES = 192 };

struct reasons {
    char cpus[REASON_BYTES];
    char numa[REASON_BYTES];
    char gpu[REASON_BYTES];
    char nics[REASON_BYTES];
};

/* `reasons` starts as empty strings. */
void explain(const struct planner *planner, const struct seat *seat, struct reasons *reasons);

#endif
