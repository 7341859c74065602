#include "fabric.h"

#include "../document.h"
#include "../route.h"
#include "../support.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static int index_of(const struct nic_list *list, const char *name)
{
    for (int i = 0; i < list->count; i++)
        if (strcmp(list->at[i].name, name) == 0)
            return i;
    return NO_NIC;
}

/* NICs go by their names, so that a host that lacks one keeps the rest on their own rails. Where a
 * host has other names than the model, they go by their order. */
static int rail_of(const struct nic_list *model, const struct nic_list *list, int index)
{
    for (int i = 0; i < list->count; i++)
        if (index_of(model, list->at[i].name) == NO_NIC)
            return index;
    return index_of(model, list->at[index].name);
}

static void place_nics(struct fabric *fabric, const struct nic_list *model,
                       const struct nic_list *const *lists, int rank, int host)
{
    for (int i = 0; i < lists[rank]->count; i++) {
        const struct nic_entry *entry = &lists[rank]->at[i];
        struct nic *nic = fabric_nic(fabric, rail_of(model, lists[rank], i), host);

        if (nic->exists && lists[nic->rank]->at[nic->index].distance <= entry->distance)
            continue;
        *nic = (struct nic){.exists = true, .rank = rank, .index = i};
        memcpy(nic->name, entry->name, sizeof nic->name);
    }
}

/* A host that has said nothing is expected on every rail, and so is silent on each. */
static void place_unheard(struct fabric *fabric, int rank, int host)
{
    for (int rail = 0; rail < fabric->rails; rail++)
        if (fabric_nic(fabric, rail, host)->exists)
            return;
    for (int rail = 0; rail < fabric->rails; rail++)
        *fabric_nic(fabric, rail, host) =
            (struct nic){.exists = true, .rank = rank, .index = NO_NIC};
}

/* Placement leaves out a NIC whose port is down, which must not make it pass. */
static void place_missing(struct fabric *fabric, int rail, const char *name,
                          const int *host_of_rank, int ranks)
{
    int having = 0;

    for (int host = 0; host < fabric->timetable.hosts; host++)
        having += fabric_nic(fabric, rail, host)->exists;
    for (int rank = 0; rank < ranks && 2 * having >= fabric->timetable.hosts; rank++) {
        struct nic *nic = fabric_nic(fabric, rail, host_of_rank[rank]);

        if (nic->exists)
            continue;
        *nic = (struct nic){.exists = true, .is_missing = true, .rank = rank, .index = NO_NIC};
        memcpy(nic->name, name, sizeof nic->name);
    }
}

static void add_links(struct fabric *fabric, int rail, int round)
{
    for (int from = 0; from < fabric->timetable.hosts; from++) {
        int to = timetable_receiver(&fabric->timetable, round, from);

        if (to != NO_HOST && fabric_nic(fabric, rail, from)->exists &&
            fabric_nic(fabric, rail, to)->exists)
            fabric->links[fabric->link_count++] =
                (struct link){.rail = rail, .round = round, .from = from, .to = to};
    }
}

void fabric_init(struct fabric *fabric, struct timetable timetable, const char **host_names,
                 const struct nic_list *const *lists, const int *host_of_rank, int ranks)
{
    const struct nic_list *model = lists[CONDUCTOR];

    for (int rank = CONDUCTOR + 1; rank < ranks; rank++)
        if (lists[rank] && lists[rank]->count > model->count)
            model = lists[rank];
    *fabric = (struct fabric){.timetable = timetable,
                              .host_names = host_names,
                              .rails = model->count,
                              .routes = json_array()};

    size_t nic_count = (size_t)fabric->rails * (size_t)timetable.hosts;
    fabric->nics = allocate(nic_count, sizeof *fabric->nics);
    fabric->links = allocate(nic_count * (size_t)timetable.rounds, sizeof *fabric->links);
    for (int rank = 0; rank < ranks; rank++)
        if (lists[rank])
            place_nics(fabric, model, lists, rank, host_of_rank[rank]);
    for (int rank = 0; rank < ranks; rank++)
        place_unheard(fabric, rank, host_of_rank[rank]);
    for (int rail = 0; rail < fabric->rails; rail++) {
        place_missing(fabric, rail, model->at[rail].name, host_of_rank, ranks);
        for (int round = 0; round < timetable.rounds; round++)
            add_links(fabric, rail, round);
    }
}

void fabric_release(struct fabric *fabric)
{
    for (size_t i = 0; i < fabric->link_count; i++)
        free(fabric->links[i].reason);
    free(fabric->links);
    free(fabric->nics);
    json_decref(fabric->routes);
}

const char *fabric_label(const struct fabric *fabric, int rail, int host,
                         char label[NIC_LABEL_BYTES])
{
    const char *name = fabric_nic(fabric, rail, host)->name;

    snprintf(label, NIC_LABEL_BYTES, "%s%s%s", fabric->host_names[host], *name ? " " : "", name);
    return label;
}

static void name_if_unnamed(struct nic *nic, const char *name)
{
    if (!*nic->name)
        snprintf(nic->name, sizeof nic->name, "%s", name);
}

void fabric_note_path(struct fabric *fabric, struct link *link, const plait_path *path)
{
    if (link->route || !*path->transport)
        return;

    json_t *route = route_describe(path);
    size_t known = 0;
    while (known < json_array_size(fabric->routes) &&
           !json_equal(json_array_get(fabric->routes, known), route))
        known++;
    if (known == json_array_size(fabric->routes))
        append(fabric->routes, json_incref(route));
    json_decref(route);
    link->route = json_array_get(fabric->routes, known);
    name_if_unnamed(fabric_nic(fabric, link->rail, link->from), path->lanes[0].device);
    name_if_unnamed(fabric_nic(fabric, link->rail, link->to), path->lanes[0].peer_device);
}

void tally_add(struct tally *tally, double value)
{
    tally->least = tally->count ? fmin(tally->least, value) : value;
    tally->most = tally->count ? fmax(tally->most, value) : value;
    tally->sum += value;
    tally->count++;
}

double tally_mean(const struct tally *tally)
{
    return tally->count ? tally->sum / tally->count : NAN;
}
