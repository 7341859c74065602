/* The algorithms, and the figures that their cost formulas share.
 *
 * The figures are constants, never measured at run time: every member must make the same choice,
 * and the same on every run, or a reduction's bits would change. Only their ratios matter. */
#ifndef PLAIT_COLLECTIVE_ALGORITHMS_H
#define PLAIT_COLLECTIVE_ALGORITHMS_H

#include "collective/collective.h"

#include <math.h>

/* In nanoseconds. */
#define COST_MISS 80.0      /* a cache line from another core */
#define COST_MEMBER 15.0    /* one more, when several are under way together */
#define COST_BYTE 0.05      /* reading a byte from another core's cache */
#define COST_MESSAGE 2000.0 /* between hosts */
#define COST_POST 300.0     /* one more message, when several are under way together */
#define COST_WIRE_BYTE 0.1

static inline int ceil_log2(int size)
{
    return size > 1 ? 32 - __builtin_clz((unsigned)size - 1) : 0;
}

extern const struct algorithm alone_algorithm;

/* On a board, within one host. */
extern const struct algorithm notes_algorithm, packed_algorithm, note_tree_algorithm,
    staged_algorithm, sliced_algorithm;

/* By messages. */
extern const struct algorithm dissemination_algorithm, binomial_algorithm, doubling_algorithm,
    direct_algorithm, chain_algorithm;

#endif
