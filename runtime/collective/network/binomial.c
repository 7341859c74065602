/* Broadcast and reduce along a binomial tree: log2(size) messages deep, each with all the data. */
#include "collective/algorithms.h"
#include "collective/network/letters.h"
#include "collective/network/partials.h"

static double cost(const struct problem *problem)
{
    if (problem->kind != BROADCAST && problem->kind != REDUCE)
        return INFINITY;
    int depth = ceil_log2(problem->size);
    return depth * (COST_MESSAGE + COST_WIRE_BYTE * (double)problem->bytes) +
           (problem->kind == REDUCE ? partials_cost(problem, depth) : 0);
}

/* A member hears from the one whose place lacks its lowest bit, and tells those that add a lower.
 */
static bool broadcast_round(struct collective *collective)
{
    plait_group *group = collective->group;
    int place = rank_after(group, group->rank, -collective->root);
    int64_t lowest = place > 0 ? place & -place : INT64_C(1) << ceil_log2(group->size);
    if (collective->phase == 0 && place > 0)
        letter_receive(group, rank_after(group, group->rank, -lowest), collective->dst,
                       collective->bytes);
    for (int64_t distance = lowest / 2; collective->phase == 1 && distance > 0; distance /= 2)
        if (place + distance < group->size)
            letter_send(group, rank_after(group, group->rank, distance), collective->dst,
                        collective->bytes);
    return collective->phase < 2;
}

/* The lowest rank of a run holds its partial result, unless the root is in it. That keeps the runs
 * contiguous, as an operation that does not commute needs. */
static int holder_of(const struct collective *collective, int64_t first, int64_t length)
{
    return first <= collective->root && collective->root < first + length ? collective->root
                                                                          : (int)first;
}

static bool reduce_segment_round(struct collective *collective, struct partials *partials)
{
    plait_group *group = collective->group;
    int64_t length = INT64_C(1) << collective->phase;
    int64_t own_run = group->rank & -length;
    int64_t other_run = own_run ^ length;
    if (holder_of(collective, own_run, length) != group->rank)
        return false;
    partials_absorb(collective);
    if (length >= group->size) {
        partial_store(&collective->reducer, partials->dst, partials->own, partials->count,
                      (size_t)group->size);
        return false;
    }
    int holder = holder_of(collective, own_run & other_run, 2 * length);
    if (holder != group->rank)
        letter_send(group, holder, partials->own, partials->bytes);
    else if (other_run < group->size)
        partials_receive(collective, holder_of(collective, other_run, length));
    return true;
}

static bool reduce_round(struct collective *collective)
{
    return partials_round(collective, reduce_segment_round);
}

static enum step step(struct collective *collective)
{
    return letters_step(collective, collective->kind == BROADCAST ? broadcast_round : reduce_round);
}

const struct algorithm binomial_algorithm = {.name = "binomial", .cost = cost, .step = step};
