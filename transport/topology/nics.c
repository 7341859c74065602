/* Gives each rank the NICs that are nearest to its GPU, or to its cores if it has none. */
#include "topology/nearness.h"
#include "topology/planner.h"

#include <limits.h>

/* Lower is better. Of NICs that are as near, one that is up wins. */
static int grade(hwloc_obj_t origin, const struct device *nic)
{
    return 2 * steps_to_meet(origin, nic->object) + nic->is_down;
}

/* The index of the least used among the best. */
static int choose_first(const struct devices *nics, hwloc_obj_t origin)
{
    int first = 0, best = INT_MAX;
    for (int i = 0; i < nics->count; i++) {
        int its = grade(origin, &nics->at[i]);
        if (its < best || (its == best && nics->at[i].users < nics->at[first].users)) {
            first = i;
            best = its;
        }
    }
    return first;
}

static void give_nics(const struct machine *machine, struct seat *seat)
{
    const struct devices *nics = &machine->nics;
    hwloc_obj_t origin = seat->gpu != NULL
                             ? seat->gpu->object
                             : hwloc_get_obj_covering_cpuset(machine->topology, seat->cpus);
    int first = choose_first(nics, origin);
    int best = grade(origin, &nics->at[first]);
    nics->at[first].users++;
    for (int i = 0; i < nics->count; i++) {
        struct device *nic = &nics->at[(first + i) % nics->count];
        if (grade(origin, nic) == best)
            seat->nics[seat->nic_count++] = nic;
    }
}

void assign_nics(struct planner *planner)
{
    for (int rank = 0; planner->machine.nics.count > 0 && rank < planner->ranks; rank++)
        give_nics(&planner->machine, &planner->seats[rank]);
}
