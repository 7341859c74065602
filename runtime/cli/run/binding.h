/* Which processors each rank runs on. */
#ifndef PLAIT_CLI_RUN_BINDING_H
#define PLAIT_CLI_RUN_BINDING_H

#include "cli/run/plan.h"

#include <hwloc.h>

struct binding {
    hwloc_topology_t topology;
    hwloc_cpuset_t ours;  /* what taskset or a scheduler has left to the command */
    hwloc_cpuset_t *cpus; /* for each rank; NULL if the ranks are not bound */
    int ranks;
    bool crowded; /* more ranks than processors */
};

/* Only ever narrows the set that the command itself may use. Dies on failure. */
void binding_plan(struct binding *binding, const struct plan *plan);
void binding_free(struct binding *binding);

/* Moves the calling thread to a rank's processors, for the rank to inherit them, and back. */
void binding_enter(const struct binding *binding, int rank);
void binding_leave(const struct binding *binding);

#endif
