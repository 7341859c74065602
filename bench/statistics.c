#include "statistics.h"

#include <stdlib.h>

static int ascending(const void *one, const void *other)
{
    double a = *(const double *)one;
    double b = *(const double *)other;

    return (a > b) - (a < b);
}

static double quantile(const double *sorted, size_t count, double fraction)
{
    double place = fraction * (double)(count - 1);
    size_t below = (size_t)place;

    if (below + 1 == count)
        return sorted[below];
    return sorted[below] + (place - (double)below) * (sorted[below + 1] - sorted[below]);
}

struct summary summarize(double *samples, size_t count)
{
    double sum = 0;

    qsort(samples, count, sizeof *samples, ascending);
    for (size_t i = 0; i < count; i++)
        sum += samples[i];
    return (struct summary){
        .min = samples[0],
        .p25 = quantile(samples, count, 0.25),
        .p50 = quantile(samples, count, 0.50),
        .p75 = quantile(samples, count, 0.75),
        .p90 = quantile(samples, count, 0.90),
        .p99 = quantile(samples, count, 0.99),
        .max = samples[count - 1],
        .mean = sum / (double)count,
    };
}
