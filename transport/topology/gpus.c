/* Deals out the GPUs. Balance comes first: no GPU has two ranks more than another. Within that,
 * ranks trade until no trade brings them nearer to the processors that they may use. */
#include "topology/nearness.h"
#include "topology/planner.h"

#include <stdlib.h>

struct market {
    struct seat *seats;
    int ranks;
    struct devices gpus;
    unsigned char *distances; /* a row for each rank */
};

static int distance(const struct market *market, int rank, const struct device *gpu)
{
    return market->distances[rank * market->gpus.count + (gpu - market->gpus.at)];
}

static void give(struct seat *seat, struct device *gpu)
{
    if (seat->gpu != NULL)
        seat->gpu->users--;
    seat->gpu = gpu;
    gpu->users++;
}

static bool move_nearer(const struct market *market, int rank)
{
    struct seat *seat = &market->seats[rank];
    for (int i = 0; i < market->gpus.count; i++) {
        struct device *gpu = &market->gpus.at[i];
        if (gpu->users < seat->gpu->users &&
            distance(market, rank, gpu) < distance(market, rank, seat->gpu)) {
            give(seat, gpu);
            return true;
        }
    }
    return false;
}

static bool swap_nearer(const struct market *market, int rank)
{
    struct device *mine = market->seats[rank].gpu;
    if (distance(market, rank, mine) == LOCAL) /* the other side of a good swap will find it */
        return false;
    for (int other = 0; other < market->ranks; other++) {
        struct device *theirs = market->seats[other].gpu;
        if (distance(market, rank, theirs) + distance(market, other, mine) <
            distance(market, rank, mine) + distance(market, other, theirs)) {
            give(&market->seats[rank], theirs);
            give(&market->seats[other], mine);
            return true;
        }
    }
    return false;
}

bool assign_gpus(struct planner *planner)
{
    struct market market = {planner->seats, planner->ranks, planner->machine.gpus, NULL};
    int gpus = market.gpus.count;
    if (gpus == 0)
        return true;
    if ((market.distances = calloc((size_t)market.ranks, (size_t)gpus)) == NULL)
        return false;
    for (int rank = 0; rank < market.ranks; rank++) {
        for (int i = 0; i < gpus; i++)
            market.distances[rank * gpus + i] =
                nearness_of(market.gpus.at[i].object, market.seats[rank].allowed);
        /* Few ranks spread over the sockets, and neighbours among many share a GPU. */
        give(&market.seats[rank], &market.gpus.at[rank * gpus / market.ranks]);
    }
    /* Every trade lowers the sum of the distances, so this ends. */
    for (bool traded = true; traded;) {
        traded = false;
        for (int rank = 0; rank < market.ranks; rank++)
            traded |= move_nearer(&market, rank) || swap_nearer(&market, rank);
    }
    free(market.distances);
    return true;
}
