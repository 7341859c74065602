/* Runs the planner, and keeps its result in a form that outlives the topology. */
#include "topology/cpus.h"
#include "topology/planner.h"

#include <stdlib.h>
#include <string.h>

struct entry {
    plait_place place;
    char *cpus;
    char gpu[DEVICE_NAME_BYTES];
    char **nics;
    struct reasons reasons;
};

struct plait_placement {
    int ranks;
    struct entry entries[];
};

static plait_status no_memory(void)
{
    plait_fail(NULL, PLAIT_ERR_NOMEM, "no memory for a placement");
    return PLAIT_ERR_NOMEM;
}

/* The planner */

static bool make_seats(struct planner *planner, int ranks)
{
    const struct machine *machine = &planner->machine;
    planner->taken = machine_new_set(machine);
    planner->scratch = machine_new_set(machine);
    planner->seats = calloc((size_t)ranks, sizeof *planner->seats);
    bool made = planner->taken != NULL && planner->scratch != NULL && planner->seats != NULL;
    while (made && planner->ranks < ranks) {
        struct seat *seat = &planner->seats[planner->ranks++];
        seat->allowed = machine_new_set(machine);
        seat->wanted = machine_new_set(machine);
        seat->cpus = machine_new_set(machine);
        seat->nics = calloc((size_t)machine->nics.count + 1, sizeof *seat->nics);
        made = seat->allowed && seat->wanted && seat->cpus && seat->nics;
    }
    return made;
}

static void free_planner(struct planner *planner)
{
    for (int rank = 0; rank < planner->ranks; rank++) {
        hwloc_bitmap_free(planner->seats[rank].allowed);
        hwloc_bitmap_free(planner->seats[rank].wanted);
        hwloc_bitmap_free(planner->seats[rank].cpus);
        free(planner->seats[rank].nics);
    }
    free(planner->seats);
    hwloc_bitmap_free(planner->taken);
    hwloc_bitmap_free(planner->scratch);
    machine_unload(&planner->machine);
}

static plait_status read_binding(const struct planner *planner, int rank, const char *text)
{
    const struct machine *machine = &planner->machine;
    if (text != NULL && !cpus_parse(text, planner->scratch))
        return plait_fail(NULL, PLAIT_ERR_INVALID,
                          "local rank %d's binding \"%.200s\" is not a list such as \"0-7,16\"",
                          rank, text);
    hwloc_cpuset_t allowed = planner->seats[rank].allowed;
    hwloc_bitmap_and(allowed, machine->limit, text != NULL ? planner->scratch : machine->ours);
    if (!hwloc_bitmap_iszero(allowed))
        return PLAIT_OK;
    return plait_fail(NULL, PLAIT_ERR_RANGE,
                      "the topology allows no processor in local rank %d's binding (%.200s); is it "
                      "another machine's?",
                      rank, text != NULL ? text : "the default");
}

static plait_status plan(struct planner *planner, int ranks, const char *const *bindings)
{
    if (!make_seats(planner, ranks))
        return no_memory();
    for (int rank = 0; rank < ranks; rank++) {
        plait_status status = read_binding(planner, rank, bindings ? bindings[rank] : NULL);
        if (status != PLAIT_OK)
            return status;
    }
    if (!assign_gpus(planner) || !assign_cores(planner))
        return no_memory();
    assign_memory(planner);
    assign_nics(planner);
    return PLAIT_OK;
}

/* The result */

static bool copy_names(const struct seat *seat, struct entry *entry)
{
    if (seat->gpu != NULL)
        memcpy(entry->gpu, seat->gpu->name, sizeof entry->gpu);
    if ((entry->nics = calloc((size_t)seat->nic_count + 1, sizeof *entry->nics)) == NULL)
        return false;
    for (int i = 0; i < seat->nic_count; i++)
        if ((entry->nics[i] = strdup(seat->nics[i]->name)) == NULL)
            return false;
    return hwloc_bitmap_list_asprintf(&entry->cpus, seat->cpus) >= 0;
}

static bool fill_entry(const struct planner *planner, int rank, struct entry *entry)
{
    const struct seat *seat = &planner->seats[rank];
    if (!copy_names(seat, entry))
        return false;
    explain(planner, seat, &entry->reasons);
    entry->place = (plait_place){.local_rank = rank,
                                 .local_ranks = planner->ranks,
                                 .cpus = entry->cpus,
                                 .numa = (int)seat->memory->os_index,
                                 .gpu = seat->gpu != NULL ? entry->gpu : NULL,
                                 .nics = (const char *const *)entry->nics,
                                 .nic_count = seat->nic_count,
                                 .why_cpus = entry->reasons.cpus,
                                 .why_numa = entry->reasons.numa,
                                 .why_gpu = entry->reasons.gpu,
                                 .why_nics = entry->reasons.nics};
    return true;
}

static plait_status keep(const struct planner *planner, plait_placement **result)
{
    plait_placement *placement =
        calloc(1, sizeof *placement + (size_t)planner->ranks * sizeof(struct entry));
    if (placement == NULL)
        return no_memory();
    placement->ranks = planner->ranks;
    for (int rank = 0; rank < planner->ranks; rank++) {
        if (!fill_entry(planner, rank, &placement->entries[rank])) {
            plait_placement_free(placement);
            return no_memory();
        }
    }
    *result = placement;
    return PLAIT_OK;
}

plait_status plait_placement_create(const char *topology, int ranks, const char *const *bindings,
                                    plait_placement **placement)
{
    if (placement == NULL)
        return plait_fail(NULL, PLAIT_ERR_INVALID, "%s: the output must not be NULL", __func__);
    if (ranks < 1 || ranks > PLAIT_PLACEMENT_MAX_RANKS)
        return plait_fail(NULL, PLAIT_ERR_INVALID, "cannot place %d ranks; a host takes 1 to %d",
                          ranks, PLAIT_PLACEMENT_MAX_RANKS);
    struct planner planner = {0};
    plait_status status = machine_load(&planner.machine, topology);
    if (status == PLAIT_OK)
        status = plan(&planner, ranks, bindings);
    if (status == PLAIT_OK)
        status = keep(&planner, placement);
    free_planner(&planner);
    return status;
}

void plait_placement_free(plait_placement *placement)
{
    for (int rank = 0; placement != NULL && rank < placement->ranks; rank++) {
        struct entry *entry = &placement->entries[rank];
        for (char **nic = entry->nics; nic != NULL && *nic != NULL; nic++)
            free(*nic);
        free(entry->nics);
        free(entry->cpus);
    }
    free(placement);
}

const plait_place *plait_placement_at(const plait_placement *placement, int local_rank)
{
    if (placement == NULL || local_rank < 0 || local_rank >= placement->ranks)
        return NULL;
    return &placement->entries[local_rank].place;
}
