/* Barrier in log2(size) rounds: each tells the member twice as far ahead as the last one did. */
#include "collective/algorithms.h"
#include "collective/network/letters.h"

static double cost(const struct problem *problem)
{
    return problem->kind == BARRIER ? ceil_log2(problem->size) * COST_MESSAGE : INFINITY;
}

static bool next_round(struct collective *collective)
{
    plait_group *group = collective->group;
    int64_t distance = INT64_C(1) << collective->phase;
    if (distance >= group->size)
        return false;
    letter_receive(group, rank_after(group, group->rank, -distance), NULL, 0);
    letter_send(group, rank_after(group, group->rank, distance), NULL, 0);
    return true;
}

static enum step step(struct collective *collective)
{
    return letters_step(collective, next_round);
}

const struct algorithm dissemination_algorithm = {
    .name = "dissemination", .cost = cost, .step = step};
