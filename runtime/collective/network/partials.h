/* The working memory of a reduction that combines in several steps. */
#ifndef PLAIT_COLLECTIVE_NETWORK_PARTIALS_H
#define PLAIT_COLLECTIVE_NETWORK_PARTIALS_H

#include "collective/roles.h"

/* It lies at the start of the group's scratch, and the buffers after it. */
struct partials {
    char *own;      /* over a run of ranks that includes the caller's */
    char *incoming; /* another member's */
    char *before;   /* in an exclusive scan, over ranks before the caller's */
    char *spare;
    size_t bytes; /* of each */
    int sender;   /* of `incoming`, if it has yet to be combined; else -1 */
    bool has_before;
};

/* Loads `own` from `src`. NULL after failing the collective. */
struct partials *partials_begin(const struct collective *collective);

static inline struct partials *partials_of(const struct collective *collective)
{
    return collective->group->series.scratch;
}

/* Posts the receive into `incoming`. */
void partials_receive(const struct collective *collective, int from);
/* Combines what has come, if anything, with `own`, the lower ranks on the left. */
void partials_absorb(const struct collective *collective);

#endif
