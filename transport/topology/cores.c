/* Gives each rank cores, and the memory that goes with them. Ranks that want the same cores form a
 * team; teams take turns to claim cores, and then each divides what it got. */
#include "topology/nearness.h"
#include "topology/planner.h"

#include <stdlib.h>

/* What each rank wants */

/* Wants the allowed processors of `part`, if a core of those is still free to count as its own. */
static bool want_part(struct planner *planner, struct seat *seat, hwloc_obj_t part)
{
    const struct machine *machine = &planner->machine;
    hwloc_cpuset_t spare = planner->scratch;
    hwloc_bitmap_and(spare, seat->allowed, part->cpuset);
    hwloc_bitmap_andnot(spare, spare, planner->taken);
    if (hwloc_bitmap_iszero(spare))
        return false;
    int core = 0;
    while (!hwloc_bitmap_intersects(machine->cores[core].object->cpuset, spare))
        core++;
    hwloc_bitmap_and(spare, spare, machine->cores[core].object->cpuset);
    hwloc_bitmap_or(planner->taken, planner->taken, spare);
    hwloc_bitmap_and(seat->wanted, seat->allowed, part->cpuset);
    return true;
}

/* Returns how many more ranks have found room. */
static int want_near_gpus(struct planner *planner, bool may_stray)
{
    int found = 0;
    for (struct seat *seat = planner->seats; seat < planner->seats + planner->ranks; seat++) {
        if (!hwloc_bitmap_iszero(seat->wanted))
            continue;
        hwloc_obj_t part = meeting_place(seat->gpu->object, seat->allowed);
        while (part != NULL && !want_part(planner, seat, part))
            part = may_stray ? part->parent : NULL;
        found += part != NULL;
    }
    return found;
}

/* A core of its own that is further from its GPU is better than half of a near one. With more ranks
 * than cores, each further round fills the machine once more. */
static void choose_wanted(struct planner *planner)
{
    bool has_gpus = planner->machine.gpus.count > 0;
    for (int rank = 0; !has_gpus && rank < planner->ranks; rank++)
        hwloc_bitmap_copy(planner->seats[rank].wanted, planner->seats[rank].allowed);
    for (int found = 0; has_gpus && found < planner->ranks;) {
        hwloc_bitmap_zero(planner->taken);
        found += want_near_gpus(planner, false);
        found += want_near_gpus(planner, true);
    }
}

/* Teams */

struct team {
    struct seat **seats;
    int size;
    hwloc_const_cpuset_t wanted;
    hwloc_cpuset_t pool;
};

struct league {
    struct seat **seats; /* team by team */
    struct team *teams;  /* those with the least choice first */
    int team_count;
    int *demand; /* for each core, how many teams want it */
};

static int compare_wants(const void *left, const void *right)
{
    const struct seat *a = *(struct seat *const *)left, *b = *(struct seat *const *)right;
    int order = hwloc_bitmap_weight(a->wanted) - hwloc_bitmap_weight(b->wanted);
    if (order == 0)
        order = hwloc_bitmap_compare(a->wanted, b->wanted);
    return order != 0 ? order : (a > b) - (a < b);
}

static bool form_teams(const struct planner *planner, struct league *league)
{
    const struct machine *machine = &planner->machine;
    for (int rank = 0; rank < planner->ranks; rank++)
        league->seats[rank] = &planner->seats[rank];
    qsort(league->seats, (size_t)planner->ranks, sizeof *league->seats, compare_wants);
    for (int first = 0, end = 0; first < planner->ranks; first = end) {
        hwloc_const_cpuset_t wanted = league->seats[first]->wanted;
        while (end < planner->ranks && hwloc_bitmap_isequal(league->seats[end]->wanted, wanted))
            end++;
        hwloc_cpuset_t pool = machine_new_set(machine);
        if (pool == NULL)
            return false;
        league->teams[league->team_count++] =
            (struct team){&league->seats[first], end - first, wanted, pool};
        for (int core = 0; core < machine->core_count; core++)
            league->demand[core] +=
                hwloc_bitmap_intersects(machine->cores[core].object->cpuset, wanted);
    }
    return true;
}

/* Takes the free core that the fewest other teams want. */
static bool claim_core(struct planner *planner, const int *demand, const struct team *team)
{
    const struct machine *machine = &planner->machine;
    hwloc_cpuset_t spare = planner->scratch;
    hwloc_bitmap_andnot(spare, team->wanted, planner->taken);
    int best = -1;
    for (int core = 0; core < machine->core_count; core++)
        if ((best < 0 || demand[core] < demand[best]) &&
            hwloc_bitmap_intersects(machine->cores[core].object->cpuset, spare))
            best = core;
    if (best < 0)
        return false;
    hwloc_bitmap_and(spare, spare, machine->cores[best].object->cpuset);
    hwloc_bitmap_or(team->pool, team->pool, spare);
    hwloc_bitmap_or(planner->taken, planner->taken, spare);
    return true;
}

/* A turn is one core for each member. */
static bool share_out(struct planner *planner, const struct league *league)
{
    const struct team *end = league->teams + league->team_count;
    hwloc_bitmap_zero(planner->taken);
    for (bool claimed = true; claimed;) {
        claimed = false;
        for (const struct team *team = league->teams; team < end; team++)
            for (int i = 0; i < team->size && claim_core(planner, league->demand, team); i++)
                claimed = true;
    }
    for (const struct team *team = league->teams; team < end; team++) {
        hwloc_const_cpuset_t pool = hwloc_bitmap_iszero(team->pool) ? team->wanted : team->pool;
        if (!divide_cores(&planner->machine, pool, team->seats, team->size))
            return false;
    }
    return true;
}

bool assign_cores(struct planner *planner)
{
    choose_wanted(planner);
    size_t ranks = (size_t)planner->ranks, cores = (size_t)planner->machine.core_count;
    struct league league = {.seats = calloc(ranks, sizeof *league.seats),
                            .teams = calloc(ranks, sizeof *league.teams),
                            .demand = calloc(cores, sizeof *league.demand)};
    bool done = league.seats != NULL && league.teams != NULL && league.demand != NULL &&
                form_teams(planner, &league) && share_out(planner, &league);
    for (int i = 0; i < league.team_count; i++)
        hwloc_bitmap_free(league.teams[i].pool);
    free(league.demand);
    free(league.teams);
    free(league.seats);
    return done;
}

/* Memory */

/* The node of most of the cores. Those of one node are side by side. */
static hwloc_obj_t memory_of(const struct machine *machine, hwloc_const_cpuset_t cpus)
{
    hwloc_obj_t best = NULL, current = NULL;
    int most = 0, run = 0;
    for (int i = 0; i < machine->core_count; i++) {
        const struct core *core = &machine->cores[i];
        if (!hwloc_bitmap_intersects(core->object->cpuset, cpus))
            continue;
        run = core->memory == current ? run + 1 : 1;
        current = core->memory;
        if (run > most) {
            most = run;
            best = current;
        }
    }
    return best;
}

void assign_memory(struct planner *planner)
{
    for (int rank = 0; rank < planner->ranks; rank++)
        planner->seats[rank].memory = memory_of(&planner->machine, planner->seats[rank].cpus);
}
