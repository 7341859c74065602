#include "topology/machine.h"

#include "base/compiler.h"
#include "topology/nearness.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* The kernel's view is enough. x86 would move the calling thread from core to core, and the rest
 * would start GPU drivers or call displays, and see what differs from rank to rank. */
static const char *const unwanted_components[] = {"x86",  "pci",  "gl",   "opencl",
                                                  "cuda", "nvml", "rsmi", "levelzero"};

static plait_status load_this_machine(hwloc_topology_t topology)
{
    for (size_t i = 0; i < ARRAY_LENGTH(unwanted_components); i++) /* fails for one not installed */
        hwloc_topology_set_components(topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST,
                                      unwanted_components[i]);
    /* hwloc calls libudev, which sets up its process-wide state without a lock. */
    static pthread_mutex_t one_at_a_time = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&one_at_a_time);
    int result = hwloc_topology_load(topology);
    pthread_mutex_unlock(&one_at_a_time);
    if (result == 0)
        return PLAIT_OK;
    return plait_fail(NULL, PLAIT_ERR_SYSTEM,
                      "hwloc cannot read this machine's topology: %s; check any HWLOC_ variables",
                      strerror(errno));
}

/* Without opening it, since a pipe can be read only once. */
static int why_unreadable(const char *file)
{
    struct stat status;
    if (stat(file, &status) != 0 || access(file, R_OK) != 0)
        return errno;
    return S_ISDIR(status.st_mode) ? EISDIR : 0;
}

static plait_status load_dump(hwloc_topology_t topology, const char *file)
{
    int error = why_unreadable(file);
    if (error != 0)
        return plait_fail(NULL, PLAIT_ERR_INVALID, "cannot read the topology '%.300s': %s", file,
                          strerror(error));
    if (hwloc_topology_set_xml(topology, file) == 0 && hwloc_topology_load(topology) == 0)
        return PLAIT_OK;
    return plait_fail(NULL, PLAIT_ERR_INVALID,
                      "'%.300s' is not a topology that hwloc " HWLOC_VERSION " can read; make one "
                      "with 'lstopo FILE.xml', and add '--export-xml-flags v2' on hwloc 3",
                      file);
}

/* Ordinary memory comes before high-bandwidth, persistent or a GPU's, and any before none. */
static int grade_memory(hwloc_obj_t node)
{
    if (node->attr->numanode.local_memory == 0)
        return 2;
    return node->subtype != NULL && strcmp(node->subtype, "DRAM") != 0;
}

/* Of nodes that are as near, Linux numbers those with processors first. */
static bool is_better_memory(hwloc_obj_t core, hwloc_obj_t node, hwloc_obj_t other)
{
    int order = grade_memory(node) - grade_memory(other);
    if (order == 0)
        order = steps_to_meet(core, node) - steps_to_meet(core, other);
    return order != 0 ? order < 0 : node->os_index < other->os_index;
}

static hwloc_obj_t nearest_memory(hwloc_topology_t topology, hwloc_obj_t core)
{
    hwloc_const_nodeset_t allowed = hwloc_topology_get_allowed_nodeset(topology);
    hwloc_obj_t best = NULL, node = NULL;
    while ((node = hwloc_get_next_obj_by_type(topology, HWLOC_OBJ_NUMANODE, node)) != NULL)
        if (hwloc_bitmap_isset(allowed, node->os_index) &&
            (best == NULL || is_better_memory(core, node, best)))
            best = node;
    return best != NULL ? best : hwloc_get_obj_by_type(topology, HWLOC_OBJ_NUMANODE, 0);
}

static bool find_cores(struct machine *machine)
{
    hwloc_topology_t topology = machine->topology;
    size_t threads = hwloc_get_nbobjs_by_depth(topology, hwloc_topology_get_depth(topology) - 1);
    if ((machine->cores = calloc(threads + 1, sizeof *machine->cores)) == NULL)
        return false;
    hwloc_obj_t thread = NULL, previous = NULL;
    while ((thread = hwloc_get_next_obj_by_type(topology, HWLOC_OBJ_PU, thread)) != NULL) {
        hwloc_obj_t core = hwloc_get_ancestor_obj_by_type(topology, HWLOC_OBJ_CORE, thread);
        core = core != NULL ? core : thread;
        if (core != previous)
            machine->cores[machine->core_count++] =
                (struct core){core, nearest_memory(topology, core)};
        previous = core;
    }
    return true;
}

/* On a running machine another rank's binding may lie outside our cgroup, and is within its own. */
static bool find_limits(struct machine *machine)
{
    hwloc_topology_t topology = machine->topology;
    hwloc_const_cpuset_t allowed = hwloc_topology_get_allowed_cpuset(topology);
    machine->limit = machine_new_set(machine);
    machine->ours = machine_new_set(machine);
    if (machine->limit == NULL || machine->ours == NULL)
        return false;
    for (int i = 0; i < machine->core_count; i++) /* an edited dump may allow more than it has */
        hwloc_bitmap_or(machine->limit, machine->limit, machine->cores[i].object->cpuset);
    if (!machine->is_running)
        hwloc_bitmap_and(machine->limit, machine->limit, allowed);
    if (machine->is_running &&
        hwloc_get_cpubind(topology, machine->ours, HWLOC_CPUBIND_THREAD) == 0)
        return hwloc_bitmap_and(machine->ours, machine->ours, allowed) == 0;
    return hwloc_bitmap_copy(machine->ours, allowed) == 0;
}

plait_status machine_load(struct machine *machine, const char *file)
{
    *machine = (struct machine){.is_dump = file != NULL};
    if (hwloc_topology_init(&machine->topology) != 0)
        return plait_fail(NULL, PLAIT_ERR_NOMEM, "no memory for a topology");
    /* The whole machine, so that ranks in different cgroups see the same one. */
    hwloc_topology_set_flags(machine->topology, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);
    hwloc_topology_set_io_types_filter(machine->topology, HWLOC_TYPE_FILTER_KEEP_IMPORTANT);
    plait_status status =
        file != NULL ? load_dump(machine->topology, file) : load_this_machine(machine->topology);
    if (status != PLAIT_OK)
        return status;
    machine->is_running = file == NULL && hwloc_topology_is_thissystem(machine->topology);
    if (!find_cores(machine) || !find_limits(machine) || !machine_find_devices(machine))
        return plait_fail(NULL, PLAIT_ERR_NOMEM, "no memory for a topology");
    return PLAIT_OK;
}

void machine_unload(struct machine *machine)
{
    free(machine->nics.at);
    free(machine->gpus.at);
    free(machine->cores);
    hwloc_bitmap_free(machine->ours);
    hwloc_bitmap_free(machine->limit);
    if (machine->topology != NULL)
        hwloc_topology_destroy(machine->topology);
}

hwloc_cpuset_t machine_new_set(const struct machine *machine)
{
    hwloc_cpuset_t set = hwloc_bitmap_dup(hwloc_topology_get_complete_cpuset(machine->topology));
    if (set != NULL)
        hwloc_bitmap_zero(set);
    return set;
}
