/* Each share goes straight to the member that needs it, with a bounded number under way at once.
 * It sends the fewest bytes and the most messages.
 *
 * A reduction collects every member's operand before it folds them. An allreduce is that for one
 * slice of the vector, followed by an exchange of the slices. Long slices go in segments. */
#include "collective/algorithms.h"
#include "collective/network/letters.h"

enum {
    PEERS_PER_ROUND = MOST_LETTERS / 2,
    LEAST_SEGMENT_BYTES = 64 << 10, /* or a large group would send only crumbs */
};

static double cost(const struct problem *problem)
{
    enum kind kind = problem->kind;
    if (kind == BARRIER || kind == BROADCAST || kind == REDUCE || kind == SCAN || kind == EXSCAN)
        return INFINITY;
    int others = problem->size - 1;
    int rounds = (others + PEERS_PER_ROUND - 1) / PEERS_PER_ROUND;
    double share = (double)problem->bytes / (kind == ALLREDUCE ? problem->size : 1);
    double once = rounds * COST_MESSAGE + others * (COST_POST + COST_WIRE_BYTE * share);
    double folding = kind_reduces(kind) ? problem->size * COST_BYTE * share : 0;
    return (kind == ALLREDUCE ? 2 * once : once) + folding;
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

/* Reductions. Each segment has its rounds of operands, and then the fold with its rounds of
 * results. The scratch holds each member's operand, and then pointers to them. */

static unsigned rounds_per_exchange(const struct collective *collective)
{
    return (unsigned)(collective->group->size - 2) / PEERS_PER_ROUND + 1;
}

static unsigned rounds_per_segment(const struct collective *collective)
{
    unsigned rounds = rounds_per_exchange(collective);
    return rounds + (collective->kind == ALLREDUCE ? rounds : 1);
}

static size_t segment_bytes(const struct collective *collective)
{
    size_t room = WORK_BYTES / (size_t)collective->group->size;
    size_t element = collective->reducer.element;
    return segment_count(room > LEAST_SEGMENT_BYTES ? room : LEAST_SEGMENT_BYTES, element) *
           element;
}

/* How far into every slice the current segment begins. */
static size_t segment_start(const struct collective *collective)
{
    return collective->phase / rounds_per_segment(collective) * segment_bytes(collective);
}

static struct span segment_of(const struct collective *collective, int rank)
{
    struct span slice = slice_of(collective, rank);
    size_t done = min_size(segment_start(collective), slice.bytes);
    return (struct span){slice.offset + done,
                         min_size(slice.bytes - done, segment_bytes(collective))};
}

static bool is_finished(const struct collective *collective)
{
    for (int rank = 0; rank < collective->group->size; rank++)
        if (segment_of(collective, rank).bytes > 0)
            return false;
    return collective->phase > 0; /* members meet even over an empty vector */
}

static size_t operand_stride(const struct collective *collective)
{
    return round_up(segment_of(collective, collective->group->rank).bytes, CACHE_LINE);
}

static char *operand_of(const struct collective *collective, int rank)
{
    return (char *)collective->group->series.scratch + (size_t)rank * operand_stride(collective);
}

static void exchange_operands(struct collective *collective, int to, int from)
{
    plait_group *group = collective->group;
    struct span theirs = segment_of(collective, to);
    letter_receive(group, from, operand_of(collective, from),
                   segment_of(collective, group->rank).bytes);
    letter_send(group, to, theirs.bytes > 0 ? collective->src + theirs.offset : NULL, theirs.bytes);
}

static void exchange_results(struct collective *collective, int to, int from)
{
    struct span own = segment_of(collective, collective->group->rank);
    struct span theirs = segment_of(collective, from);
    if (theirs.bytes > 0)
        letter_receive(collective->group, from, collective->dst + theirs.offset, theirs.bytes);
    if (own.bytes > 0)
        letter_send(collective->group, to, collective->dst + own.offset, own.bytes);
}

static void fold_operands(const struct collective *collective)
{
    const plait_group *group = collective->group;
    struct span own = segment_of(collective, group->rank);
    if (own.bytes == 0)
        return;
    const void **operands = (const void **)operand_of(collective, group->size);
    for (int rank = 0; rank < group->size; rank++)
        operands[rank] =
            rank == group->rank ? collective->src + own.offset : operand_of(collective, rank);
    size_t place = collective->kind == ALLREDUCE ? own.offset : segment_start(collective);
    reducer_fold(&collective->reducer, collective->dst + place, NULL, operands, (size_t)group->size,
                 own.bytes / collective->reducer.element, operand_of(collective, group->rank));
}

/* Returns false if none is left, or after failing the collective. */
static bool begin_segment(struct collective *collective)
{
    size_t work = (size_t)collective->group->size * (operand_stride(collective) + sizeof(void *));
    collective->cursor = 0;
    return !is_finished(collective) && collective_scratch(collective->group, work) != NULL;
}

static bool reduce_round(struct collective *collective)
{
    unsigned round = collective->phase % rounds_per_segment(collective);
    if (round == 0 && !begin_segment(collective))
        return false;
    if (round < rounds_per_exchange(collective))
        return exchange_round(collective, exchange_operands);
    if (round == rounds_per_exchange(collective)) {
        fold_operands(collective);
        collective->cursor = 0;
    }
    return collective->kind != ALLREDUCE || exchange_round(collective, exchange_results);
}

static enum step step(struct collective *collective)
{
    return letters_step(collective, kind_reduces(collective->kind) ? reduce_round : copy_round);
}

const struct algorithm direct_algorithm = {.name = "direct", .cost = cost, .step = step};
