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

/* A copy without the processors that taskset or a scheduler has kept from us. */
static hwloc_topology_t usable_part(hwloc_topology_t whole)
{
    hwloc_topology_t part;
    hwloc_cpuset_t ours = allocated(hwloc_bitmap_alloc());
    if (hwloc_topology_dup(&part, whole) != 0 ||
        hwloc_get_cpubind(whole, ours, HWLOC_CPUBIND_THREAD) != 0 ||
        hwloc_topology_restrict(part, ours, 0) != 0)
        die(EXIT_FAILURE, "hwloc cannot tell which cores we may use: %s", strerror(errno));
    hwloc_bitmap_free(ours);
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
    hwloc_topology_t usable = usable_part(binding->topology);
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
    hwloc_topology_destroy(binding->topology);
}

void binding_apply(const struct binding *binding, int rank, pid_t pid)
{
    if (binding->cpus &&
        hwloc_set_proc_cpubind(binding->topology, pid, allocated(binding->cpus[rank]),
                               HWLOC_CPUBIND_THREAD) != 0)
        complain("rank %d runs unbound: %s; --bind none skips binding", rank, strerror(errno));
}
