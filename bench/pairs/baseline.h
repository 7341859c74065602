/* An earlier record, to hold results against. */
#ifndef BENCH_PAIRS_BASELINE_H
#define BENCH_PAIRS_BASELINE_H

#include "fabric.h"

struct figures {
    double bandwidth;
    double latency;
};

struct baseline {
    json_t *links; /* by their hosts and NICs */
    struct figures median;
};

/* Exits with EXIT_USAGE unless the file is a sound record of that pattern. */
void baseline_read(struct baseline *baseline, const char *path, enum traffic traffic);
void baseline_release(struct baseline *baseline);

/* Those of the same link. The median stands in if it was not measured, so a record of some hosts
 * serves for others like them. */
struct figures baseline_figures(const struct baseline *baseline, const struct fabric *fabric,
                                const struct link *link);

#endif
