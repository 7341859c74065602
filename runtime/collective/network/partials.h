/* The working memory of a reduction that combines in several steps, a segment at a time. */
#ifndef PLAIT_COLLECTIVE_NETWORK_PARTIALS_H
#define PLAIT_COLLECTIVE_NETWORK_PARTIALS_H

#include "collective/algorithms.h"
#include "collective/roles.h"

/* It lies at the start of the group's scratch, and the buffers after it. */
struct partials {
    char *own;      /* over a run of ranks that includes the caller's */
    char *incoming; /* another member's */
    char *before;   /* in an exclusive scan, over ranks before the caller's */
    char *spare;
    size_t bytes; /* of each */
    size_t count; /* elements in the segment */
    char *dst;    /* the segment's part of the result; NULL if the caller has none */
    size_t dst_bytes;
    bool is_last;
    int sender; /* of `incoming`, if it has yet to be combined; else -1 */
    bool has_before;
};

/* The time to bring a vector in, to combine it with so many others, and to store the result. */
static inline double partials_cost(const struct problem *problem, int combinations)
{
    return 2 * (combinations + 1) * COST_BYTE * (double)problem->bytes;
}

/* One segment's rounds, as for letters_step. At `phase` 0, `own` has been loaded from `src`. */
typedef bool segment_round(struct collective *collective, struct partials *partials);

/* The next round of the whole vector. It keeps the segment's number in `cursor`. */
bool partials_round(struct collective *collective, segment_round *round);

static inline struct partials *partials_of(const struct collective *collective)
{
    return collective->group->series.scratch;
}

/* Posts the receive into `incoming`. */
void partials_receive(const struct collective *collective, int from);
/* Combines what has come, if anything, with `own`, the lower ranks on the left. */
void partials_absorb(const struct collective *collective);

#endif
