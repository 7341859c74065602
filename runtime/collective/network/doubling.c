/* Allreduce and scans by recursive doubling: log2(size) exchanges, each of all the data. */
#include "collective/algorithms.h"
#include "collective/network/letters.h"
#include "collective/network/partials.h"

static double cost(const struct problem *problem)
{
    if (problem->kind != ALLREDUCE && problem->kind != SCAN && problem->kind != EXSCAN)
        return INFINITY;
    bool pairs_up = problem->kind == ALLREDUCE && (problem->size & (problem->size - 1)) != 0;
    int depth = ceil_log2(problem->size);
    return (depth + pairs_up) * (COST_MESSAGE + COST_WIRE_BYTE * (double)problem->bytes) +
           partials_cost(problem, depth);
}

/* Allreduce. Where the size is no power of two, the first ranks pair up: the odd one of each pair
 * hands its operand to the even one, and gets the result back at the end. Both sides of an exchange
 * combine the same operands in the same order, so all end with the same bits. */

static bool sit_out(struct collective *collective, const struct partials *partials)
{
    plait_group *group = collective->group;
    if (collective->phase > 0)
        return false;
    letter_send(group, group->rank - 1, partials->own, partials->bytes);
    letter_receive(group, group->rank - 1, partials->dst, partials->dst_bytes);
    return true;
}

static bool allreduce_round(struct collective *collective, struct partials *partials)
{
    plait_group *group = collective->group;
    unsigned exchanges = 31 - (unsigned)__builtin_clz((unsigned)group->size);
    int pairs = group->size - (1 << exchanges);
    bool is_paired = group->rank < 2 * pairs;
    if (is_paired && group->rank % 2 == 1)
        return sit_out(collective, partials);
    partials_absorb(collective);
    if (collective->phase == 0) {
        if (is_paired)
            partials_receive(collective, group->rank + 1);
    } else if (collective->phase <= exchanges) {
        int place =
            (is_paired ? group->rank / 2 : group->rank - pairs) ^ 1 << (collective->phase - 1);
        int partner = place < pairs ? 2 * place : place + pairs;
        partials_receive(collective, partner);
        letter_send(group, partner, partials->own, partials->bytes);
    } else if (collective->phase == exchanges + 1) {
        partial_store(&collective->reducer, partials->dst, partials->own, partials->count,
                      (size_t)group->size);
        if (is_paired)
            letter_send(group, group->rank + 1, partials->dst, partials->dst_bytes);
    }
    return collective->phase <= exchanges + 1;
}

/* Scans. After round k, `own` covers the 2^k ranks up to the caller's. */

static void extend_before(const struct collective *collective, struct partials *partials)
{
    /* `incoming` goes on the left of both, and combining overwrites the left. */
    char *extended = partials->spare;
    copy_bytes(extended, partials->incoming, partials->bytes);
    if (partials->has_before)
        partial_combine(&collective->reducer, extended, partials->before, partials->count);
    partials->spare = partials->before;
    partials->before = extended;
    partials->has_before = true;
}

static bool scan_round(struct collective *collective, struct partials *partials)
{
    plait_group *group = collective->group;
    bool is_exclusive = collective->kind == EXSCAN;
    if (is_exclusive && partials->sender >= 0)
        extend_before(collective, partials);
    partials_absorb(collective);
    int64_t distance = INT64_C(1) << collective->phase;
    if (distance <= group->rank)
        partials_receive(collective, (int)(group->rank - distance));
    if (group->rank + distance < group->size)
        letter_send(group, (int)(group->rank + distance), partials->own, partials->bytes);
    size_t operands = (size_t)group->rank + !is_exclusive;
    if (distance >= group->size && operands > 0)
        partial_store(&collective->reducer, partials->dst,
                      is_exclusive ? partials->before : partials->own, partials->count, operands);
    return distance < group->size;
}

static bool next_round(struct collective *collective)
{
    return partials_round(collective, collective->kind == ALLREDUCE ? allreduce_round : scan_round);
}

static enum step step(struct collective *collective)
{
    return letters_step(collective, next_round);
}

const struct algorithm doubling_algorithm = {.name = "doubling", .cost = cost, .step = step};
