/* Carries out the tasks of one order, all at once, and never waits longer than the timeout. */
#ifndef BENCH_PAIRS_FLOWS_H
#define BENCH_PAIRS_FLOWS_H

#include "criteria.h"
#include "post.h"
#include "tester.h"

struct workshop {
    const struct criteria *criteria;
    plait_group *group; /* for the names of peers */
    struct post *post;  /* which is kept moving during long waits */
    struct tester tester;
};

/* Fills in an answer for each task. Unless all have ended well, it closes the tester. */
void flows_run(struct workshop *workshop, const struct letter *letter, struct answer *answers);

#endif
