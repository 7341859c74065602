/* Large broadcasts down a chain, in segments: each member passes one on while it receives the next,
 * so the time approaches that of a single transfer. */
#include "collective/algorithms.h"
#include "collective/network/letters.h"

enum { SEGMENT_BYTES = 256 << 10 };

static size_t segments_in(size_t bytes)
{
    return bytes == 0 ? 1 : (bytes - 1) / SEGMENT_BYTES + 1;
}

static double cost(const struct problem *problem)
{
    if (problem->kind != BROADCAST)
        return INFINITY;
    double segment =
        COST_MESSAGE + COST_WIRE_BYTE * (double)min_size(problem->bytes, SEGMENT_BYTES);
    return ((double)segments_in(problem->bytes) + problem->size - 2) * segment;
}

static struct span segment_of(const struct collective *collective, size_t index)
{
    size_t offset = index * SEGMENT_BYTES;
    return (struct span){offset, min_size(collective->bytes - offset, SEGMENT_BYTES)};
}

static char *address_of(const struct collective *collective, struct span span)
{
    return span.bytes > 0 ? collective->dst + span.offset : NULL;
}

static bool next_round(struct collective *collective)
{
    plait_group *group = collective->group;
    size_t segments = segments_in(collective->bytes);
    int next = rank_after(group, group->rank, 1);
    if (group->rank != collective->root && collective->phase < segments) {
        struct span span = segment_of(collective, collective->phase);
        letter_receive(group, rank_after(group, group->rank, -1), address_of(collective, span),
                       span.bytes);
    }
    if (next != collective->root && collective->phase > 0 && collective->phase <= segments) {
        struct span span = segment_of(collective, collective->phase - 1);
        letter_send(group, next, address_of(collective, span), span.bytes);
    }
    return collective->phase <= segments;
}

static enum step step(struct collective *collective)
{
    return letters_step(collective, next_round);
}

const struct algorithm chain_algorithm = {.name = "chain", .cost = cost, .step = step};
