/* Each share goes straight to the member that needs it, with a bounded number under way at once.
 * It sends the fewest bytes and the most messages.
 *
 * A reduction collects every member's operand before it folds them. An allreduce is that for one
 * slice of the vector, followed by an exchange of the slices. */
#include "collective/algorithms.h"
#include "collective/network/letters.h"

enum { PEERS_PER_ROUND = MOST_LETTERS / 2 };

static double cost(const struct problem *problem)
{
    enum kind kind = problem->kind;
    if (kind == BARRIER || kind == BROADCAST || kind == REDUCE || kind == SCAN || kind == EXSCAN)
        return INFINITY;
    int others = problem->size - 1;
    int rounds = (others + PEERS_PER_ROUND - 1) / PEERS_PER_ROUND;
    double share = (double)problem->bytes / (kind == ALLREDUCE ? problem->size : 1);
    double once = rounds * COST_MESSAGE + others * (COST_POST + COST_WIRE_BYTE * share);
    return kind == ALLREDUCE ? 2 * once : once;
}

static bool holds(struct ranks ranks, int rank)
{
    return ranks.begin <= rank && rank < ranks.end;
}

/* The part of the vector that a member reduces. */
static struct span slice_of(const struct collective *collective, int rank)
{
    if (collective->kind == REDUCE_SCATTER)
        return span_for(collective, rank);
    size_t size = (size_t)collective->group->size;
    size_t each = (collective->count + size - 1) / size * collective->reducer.element;
    size_t offset = min_size(each * (size_t)rank, collective->bytes);
    return (struct span){offset, min_size(collective->bytes - offset, each)};
}

/* What moves between the caller and the members at one distance, ahead of it and behind it. */
typedef void exchange(struct collective *collective, int to, int from);

/* Posts the next few distances. Returns false when none is left. */
static bool exchange_round(struct collective *collective, exchange *with)
{
    plait_group *group = collective->group;
    int first = collective->cursor + 1;
    for (int peers = 0; peers < PEERS_PER_ROUND && collective->cursor < group->size - 1; peers++) {
        int distance = ++collective->cursor;
        with(collective, rank_after(group, group->rank, distance),
             rank_after(group, group->rank, -distance));
    }
    return first < group->size;
}

/* Copies */

static const char *outgoing_data(const struct collective *collective)
{
    bool was_set_aside = collective->kind == ALLTOALL && collective->src == collective->dst;
    return was_set_aside ? collective->group->series.scratch : collective->src;
}

static void exchange_shares(struct collective *collective, int to, int from)
{
    if (holds(sources_of(collective, collective->kind), from)) {
        struct span span = span_from(collective, from);
        letter_receive(collective->group, from,
                       span.bytes > 0 ? collective->dst + span.offset : NULL, span.bytes);
    }
    if (holds(readers_of(collective, collective->kind), to)) {
        struct span span = span_for(collective, to);
        letter_send(collective->group, to,
                    span.bytes > 0 ? outgoing_data(collective) + span.offset : NULL, span.bytes);
    }
}

/* In place, shares would arrive over ones that have yet to leave. */
static bool set_source_aside(const struct collective *collective)
{
    size_t extent = 0;
    for (int rank = 0; rank < collective->group->size; rank++) {
        struct span span = span_for(collective, rank);
        if (span.bytes > 0 && span.offset + span.bytes > extent)
            extent = span.offset + span.bytes;
    }
    char *copy = collective_scratch(collective->group, extent);
    for (int rank = 0; copy != NULL && rank < collective->group->size; rank++) {
        struct span span = span_for(collective, rank);
        if (span.bytes > 0)
            memcpy(copy + span.offset, collective->src + span.offset, span.bytes);
    }
    return copy != NULL;
}

static bool copy_round(struct collective *collective)
{
    if (collective->phase == 0) {
        bool is_in_place = collective->kind == ALLTOALL && collective->src == collective->dst;
        if ((is_in_place && !set_source_aside(collective)) ||
            (holds(sources_of(collective, collective->kind), collective->group->rank) &&
             !copy_own_share(collective)))
            return false;
    }
    return exchange_round(collective, exchange_shares);
}

/* Reductions. The scratch holds each member's operand, and then pointers to them. */

static size_t operand_stride(const struct collective *collective)
{
    return round_up(slice_of(collective, collective->group->rank).bytes, CACHE_LINE);
}

static char *operand_of(const struct collective *collective, int rank)
{
    return (char *)collective->group->series.scratch + (size_t)rank * operand_stride(collective);
}

static void exchange_operands(struct collective *collective, int to, int from)
{
    plait_group *group = collective->group;
    struct span theirs = slice_of(collective, to);
    letter_receive(group, from, operand_of(collective, from),
                   slice_of(collective, group->rank).bytes);
    letter_send(group, to, theirs.bytes > 0 ? collective->src + theirs.offset : NULL, theirs.bytes);
}

static void exchange_results(struct collective *collective, int to, int from)
{
    struct span own = slice_of(collective, collective->group->rank);
    struct span theirs = slice_of(collective, from);
    if (theirs.bytes > 0)
        letter_receive(collective->group, from, collective->dst + theirs.offset, theirs.bytes);
    if (own.bytes > 0)
        letter_send(collective->group, to, collective->dst + own.offset, own.bytes);
}

static void fold_operands(const struct collective *collective)
{
    const plait_group *group = collective->group;
    struct span own = slice_of(collective, group->rank);
    if (own.bytes == 0)
        return;
    const void **operands = (const void **)operand_of(collective, group->size);
    for (int rank = 0; rank < group->size; rank++)
        operands[rank] =
            rank == group->rank ? collective->src + own.offset : operand_of(collective, rank);
    reducer_fold(&collective->reducer,
                 collective->dst + (collective->kind == ALLREDUCE ? own.offset : 0), NULL, operands,
                 (size_t)group->size, own.bytes / collective->reducer.element,
                 operand_of(collective, group->rank));
}

static bool reduce_round(struct collective *collective)
{
    plait_group *group = collective->group;
    unsigned rounds = (unsigned)(group->size - 2) / PEERS_PER_ROUND + 1;
    size_t work = (size_t)group->size * (operand_stride(collective) + sizeof(void *));
    if (collective->phase == 0 && collective_scratch(group, work) == NULL)
        return false;
    if (collective->phase < rounds)
        return exchange_round(collective, exchange_operands);
    if (collective->phase == rounds) {
        fold_operands(collective);
        collective->cursor = 0;
    }
    return collective->kind == ALLREDUCE && exchange_round(collective, exchange_results);
}

static enum step step(struct collective *collective)
{
    return letters_step(collective, kind_reduces(collective->kind) ? reduce_round : copy_round);
}

const struct algorithm direct_algorithm = {.name = "direct", .cost = cost, .step = step};
