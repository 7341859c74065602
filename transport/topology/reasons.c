/* Says why, from the finished plan, so that the words cannot differ from what was done. */
#include "topology/nearness.h"
#include "topology/planner.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static PLAIT_PRINTF(2, 3) void say(char *reason, const char *format, ...)
{
    size_t length = strlen(reason);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason + length, REASON_BYTES - length, format, arguments);
    va_end(arguments);
}

static const char *plural(int count)
{
    return count == 1 ? "" : "s";
}

/* Virtual machines often do not tell where a device is. */
static bool is_near_all(hwloc_obj_t device)
{
    hwloc_obj_t part = attachment(device);
    return part->parent == NULL && hwloc_bitmap_weight(part->nodeset) > 1;
}

static int count_cores(const struct machine *machine, hwloc_const_cpuset_t cpus)
{
    int count = 0;
    for (int i = 0; i < machine->core_count; i++)
        count += hwloc_bitmap_intersects(machine->cores[i].object->cpuset, cpus);
    return count;
}

/* How many other ranks have some of `cpus`. */
static int count_others_on(const struct planner *planner, const struct seat *seat,
                           hwloc_const_cpuset_t cpus)
{
    int count = 0;
    for (const struct seat *other = planner->seats; other < planner->seats + planner->ranks;
         other++)
        count += other != seat && hwloc_bitmap_intersects(other->cpus, cpus);
    return count;
}

static void say_share(const struct planner *planner, const struct seat *seat, char *reason)
{
    const struct machine *machine = &planner->machine;
    hwloc_obj_t thread = hwloc_get_obj_covering_cpuset(machine->topology, seat->cpus);
    hwloc_obj_t core = thread->type == HWLOC_OBJ_PU ? thread->parent : thread;
    int threads = hwloc_bitmap_weight(seat->cpus);
    int cores = count_cores(machine, seat->cpus), wanted = count_cores(machine, seat->wanted);
    if (core->type == HWLOC_OBJ_CORE && !hwloc_bitmap_isequal(core->cpuset, seat->cpus))
        say(reason, "%d hardware thread%s of ", threads, plural(threads));
    if (cores < wanted)
        say(reason, "%d of ", cores);
    if (wanted == 1)
        say(reason, "the one core that it may use");
    else
        say(reason, "the %d cores that it may use", wanted);
}

static void explain_cpus(const struct planner *planner, const struct seat *seat, char *reason)
{
    say_share(planner, seat, reason);
    if (seat->gpu != NULL && !is_near_all(seat->gpu->object)) {
        hwloc_obj_t gpu = seat->gpu->object;
        if (!hwloc_bitmap_intersects(meeting_place(gpu, seat->allowed)->cpuset, seat->cpus))
            say(reason, "; other ranks fill those nearer to its GPU");
        else if (nearness_of(gpu, seat->cpus) == LOCAL)
            say(reason, " near its GPU");
        else if (nearness_of(gpu, seat->cpus) == SAME_SOCKET)
            say(reason, " on its GPU's socket");
        else
            say(reason, "; none is near its GPU");
    }
    int others = count_others_on(planner, seat, seat->cpus);
    if (others > 0)
        say(reason, "; too few, so shared with %d other rank%s", others, plural(others));
}

static void explain_numa(const struct seat *seat, char *reason)
{
    if (hwloc_bitmap_isincluded(seat->cpus, seat->memory->cpuset))
        say(reason, "local to its cores");
    else if (hwloc_bitmap_intersects(seat->cpus, seat->memory->cpuset))
        say(reason, "its cores span several nodes, and none has more of them");
    else
        say(reason, "the nearest usable memory; none is local to its cores");
    hwloc_const_nodeset_t nodes = seat->gpu ? attachment(seat->gpu->object)->nodeset : NULL;
    if (nodes != NULL && hwloc_bitmap_weight(nodes) == 1 &&
        !hwloc_bitmap_isset(nodes, seat->memory->os_index))
        say(reason, "; its GPU is on node %d", hwloc_bitmap_first(nodes));
}

static void say_nearness_to_cores(const struct device *device, const struct seat *seat,
                                  char *reason)
{
    static const char *const words[] = {[LOCAL] = "local to its cores",
                                        [SAME_SOCKET] = "on its cores' socket",
                                        [DISTANT] = "far from its cores"};
    if (is_near_all(device->object))
        say(reason, "as near to one NUMA node as to another");
    else
        say(reason, "%s", words[nearness_of(device->object, seat->cpus)]);
}

static void say_gpu(const struct seat *seat, char *reason)
{
    say_nearness_to_cores(seat->gpu, seat, reason);
    int others = seat->gpu->users - 1;
    if (others > 0)
        say(reason, "; ranks outnumber GPUs, so shared with %d other%s", others, plural(others));
    else if (nearness_of(seat->gpu->object, seat->allowed) == DISTANT)
        say(reason, ", but the nearest that it need not share");
    else
        say(reason, ", and not shared");
}

static void explain_gpu(const struct machine *machine, const struct seat *seat, char *reason)
{
    if (seat->gpu != NULL)
        say_gpu(seat, reason);
    else
        say(reason, "the machine has no %sGPU", machine->gpus_withheld > 0 ? "usable " : "");
    if (machine->gpus_withheld > 0)
        say(reason, "; passed over %d that this process may not open", machine->gpus_withheld);
}

static const char *nearness_to_gpu(hwloc_obj_t nic, hwloc_obj_t gpu)
{
    hwloc_obj_t common = gpu;
    while (!is_within(nic, common))
        common = common->parent;
    if (common->type == HWLOC_OBJ_BRIDGE)
        return common->attr->bridge.upstream_type == HWLOC_OBJ_BRIDGE_PCI
                   ? "on its GPU's PCI switch"
                   : "on its GPU's PCI root";
    if (common->nodeset == NULL || hwloc_bitmap_weight(common->nodeset) == 1)
        return "on its GPU's NUMA node";
    return is_in_one_socket(common) ? "on its GPU's socket" : "none is nearer to its GPU";
}

static void say_nics(const struct machine *machine, const struct seat *seat, char *reason)
{
    const struct device *first = seat->nics[0];
    if (seat->gpu != NULL)
        say(reason, "%s", nearness_to_gpu(first->object, seat->gpu->object));
    else if (hwloc_get_obj_covering_cpuset(machine->topology, seat->cpus)->parent == NULL)
        say(reason, "none is nearer to its cores");
    else
        say_nearness_to_cores(first, seat, reason);
    if (seat->nic_count > 1)
        say(reason, "; %d are as near, the least used first", seat->nic_count);
    if (!machine->nics_have_rdma)
        say(reason, "; no RDMA NIC is usable");
    if (first->is_down)
        say(reason, "; DOWN in this dump, and a job passes over it while it is");
}

static void explain_nics(const struct machine *machine, const struct seat *seat, char *reason)
{
    if (seat->nic_count > 0)
        say_nics(machine, seat, reason);
    else
        say(reason, "the machine has no %sNIC", machine->nics_down > 0 ? "usable " : "");
    if (machine->nics_down > 0)
        say(reason, "; passed over %d that %s down", machine->nics_down,
            machine->nics_down == 1 ? "is" : "are");
}

void explain(const struct planner *planner, const struct seat *seat, struct reasons *reasons)
{
    explain_cpus(planner, seat, reasons->cpus);
    explain_numa(seat, reasons->numa);
    explain_gpu(&planner->machine, seat, reasons->gpu);
    explain_nics(&planner->machine, seat, reasons->nics);
}
