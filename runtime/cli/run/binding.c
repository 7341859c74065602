#include "cli/run/binding.h"

#include "cli/cli.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

/* Binding needs the kernel's view of the processors and no more. hwloc's plugins would load the
 * graphics and OpenCL libraries, and its x86 component would visit every core. */
static hwloc_topology_t load_topology(void)
{
    setenv("HWLOC_PLUGINS_PATH", "", 1);
    setenv("HWLOC_COMPONENTS", "-x86", 0);
    hwloc_topology_t topology;
    if (hwloc_topology_init(&topology) != 0 || hwloc_topology_load(topology) != 0)
        die(EXIT_FAILURE, "hwloc cannot read this machine's topology: %s", strerror(errno));
    return topology;
}

/* Notes which processors are ours, and returns a copy of the topology without the others. */
static hwloc_topology_t usable_part(struct binding *binding)
{
    hwloc_topology_t part;
    binding->ours = allocated(hwloc_bitmap_alloc());
    if (hwloc_topology_dup(&part, binding->topology) != 0 ||
        hwloc_get_cpubind(binding->topology, binding->ours, HWLOC_CPUBIND_THREAD) != 0 ||
        hwloc_topology_restrict(part, binding->ours, 0) != 0)
        die(EXIT_FAILURE, "hwloc cannot tell which cores we may use: %s", strerror(errno));
    return part;
}

/* Neighbouring ranks get neighbouring cores, and share them if they must. */
static void one_core_each(struct binding *binding, hwloc_topology_t usable)
{
    int depth = hwloc_get_type_or_below_depth(usable, HWLOC_OBJ_CORE);
    size_t cores = hwloc_get_nbobjs_by_depth(usable, depth), ranks = (size_t)binding->ranks;
    for (size_t rank = 0; rank < ranks; rank++) {
        unsigned core = (unsigned)(ranks <= cores ? rank : rank * cores / ranks);
        binding->cpus[rank] = hwloc_bitmap_dup(hwloc_get_obj_by_depth(usable, depth, core)->cpuset);
    }
}

/* Each rank gets as much of the machine as it can have to itself, which leaves room for threads. */
static void equal_shares(struct binding *binding, hwloc_topology_t usable)
{
    hwloc_obj_t root = hwloc_get_root_obj(usable);
    hwloc_distrib(usable, &root, 1, binding->cpus, (unsigned)binding->ranks, INT_MAX, 0);
}

void binding_plan(struct binding *binding, const struct plan *plan)
{
    *binding = (struct binding){.topology = load_topology(), .ranks = plan->ranks};
    hwloc_topology_t usable = usable_part(binding);
    binding->crowded = plan->ranks > hwloc_get_nbobjs_by_type(usable, HWLOC_OBJ_PU);
    if (plan->binding == BIND_CORE || (plan->binding == BIND_AUTO && !binding->crowded)) {
        binding->cpus = allocated(calloc((size_t)plan->ranks, sizeof(hwloc_cpuset_t)));
        (plan->binding == BIND_CORE ? one_core_each : equal_shares)(binding, usable);
    }
    hwloc_topology_destroy(usable);
}

void binding_free(struct binding *binding)
{
    for (int rank = 0; binding->cpus && rank < binding->ranks; rank++)
        hwloc_bitmap_free(binding->cpus[rank]);
    free(binding->cpus);
    hwloc_bitmap_free(binding->ours);
    hwloc_topology_destroy(binding->topology);
}

static void move_to(const struct binding *binding, hwloc_cpuset_t cpus)
{
    if (hwloc_set_cpubind(binding->topology, allocated(cpus), HWLOC_CPUBIND_THREAD) != 0)
        die(EXIT_FAILURE, "cannot bind the ranks: %s; use --bind none", strerror(errno));
}

void binding_enter(const struct binding *binding, int rank)
{
    if (binding->cpus)
        move_to(binding, binding->cpus[rank]);
}

void binding_leave(const struct binding *binding)
{
    if (binding->cpus)
        move_to(binding, binding->ours);
}
