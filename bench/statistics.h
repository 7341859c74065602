#ifndef BENCH_STATISTICS_H
#define BENCH_STATISTICS_H

#include <stddef.h>

/* Each percentile is interpolated between the two samples nearest to it. */
struct summary {
    double min;
    double p25;
    double p50;
    double p75;
    double p90;
    double p99;
    double max;
    double mean;
};

/* Sorts the samples, of which there must be at least one. */
struct summary summarize(double *samples, size_t count);

#endif
