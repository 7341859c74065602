#include "machine.h"

#include "support.h"

#include <hwloc.h>

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

static hwloc_topology_t load_topology(void)
{
    hwloc_topology_t topology;

    if (hwloc_topology_init(&topology) != 0 || hwloc_topology_load(topology) != 0)
        quit(EXIT_FAILURE, "hwloc cannot read this machine's topology: %s", strerror(errno));
    return topology;
}

int machine_usable_cores(void)
{
    hwloc_topology_t topology = load_topology();
    hwloc_bitmap_t usable = hwloc_bitmap_alloc_full();

    if (usable && hwloc_get_cpubind(topology, usable, HWLOC_CPUBIND_PROCESS) == 0)
        hwloc_topology_restrict(topology, usable, 0);

    int depth = hwloc_get_type_or_below_depth(topology, HWLOC_OBJ_CORE);
    int cores = (int)hwloc_get_nbobjs_by_depth(topology, depth);
    hwloc_bitmap_free(usable);
    hwloc_topology_destroy(topology);
    return cores;
}

static const char *processor_model(hwloc_topology_t topology)
{
    hwloc_obj_t package = hwloc_get_obj_by_type(topology, HWLOC_OBJ_PACKAGE, 0);

    return package ? hwloc_obj_get_info_by_name(package, "CPUModel") : NULL;
}

json_t *machine_describe(void)
{
    hwloc_topology_t topology = load_topology();
    json_int_t memory = (json_int_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    struct utsname system;

    uname(&system);
    /* clang-format off */
    json_t *machine = json_pack("{ss ss ss ss? si si si sI}",
        "host", system.nodename,
        "kernel", system.release,
        "architecture", system.machine,
        "processor", processor_model(topology),
        "cores", hwloc_get_nbobjs_by_type(topology, HWLOC_OBJ_CORE),
        "hardware_threads", hwloc_get_nbobjs_by_type(topology, HWLOC_OBJ_PU),
        "numa_nodes", hwloc_get_nbobjs_by_type(topology, HWLOC_OBJ_NUMANODE),
        "memory_bytes", memory);
    /* clang-format on */
    hwloc_topology_destroy(topology);
    return machine;
}

json_t *machine_describe_processors(const cpu_set_t *processors)
{
    hwloc_bitmap_t bitmap = hwloc_bitmap_alloc();
    char list[4 * CPU_SETSIZE] = "";

    if (!bitmap)
        return json_null();
    for (unsigned i = 0; i < CPU_SETSIZE; i++)
        if (CPU_ISSET(i, processors))
            hwloc_bitmap_set(bitmap, i);
    hwloc_bitmap_list_snprintf(list, sizeof list, bitmap);
    hwloc_bitmap_free(bitmap);
    return json_string(list);
}
