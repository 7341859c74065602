/* The JSON record of a run. Users keep these files, so docs/benchmark.md fixes the format: a field
 * may be added, but one that changes its meaning or goes away needs a new FORMAT_VERSION. */
#ifndef BENCH_RECORD_H
#define BENCH_RECORD_H

#include "document.h"
#include "targets.h"

enum { FORMAT_VERSION = 1 };

/* All but the results. */
json_t *record_begin(const struct job *job, char **arguments);
/* `target` is the one that the row was measured for, or NULL. */
void record_result(json_t *record, const struct job *job, const struct result *result,
                   const struct target *target);
void record_outcome(json_t *record, const struct outcome *outcome);

#endif
