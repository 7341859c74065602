/* The JSON record of `plait bench pairs`. Users keep these files as baselines, so
 * docs/fabric-acceptance.md fixes the format: a field may be added, but one that changes its
 * meaning or goes away needs a new RESULTS_VERSION. */
#ifndef BENCH_PAIRS_RESULTS_H
#define BENCH_PAIRS_RESULTS_H

#include "judge.h"

#define RESULTS_FORMAT "plait-bench-pairs"

enum { RESULTS_VERSION = 1 };

/* Completes what document_begin has made. */
void results_describe(json_t *record, const struct fabric *fabric, const struct criteria *criteria,
                      const struct judgement *judgement);

#endif
