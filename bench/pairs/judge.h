/* Marks the faults of each link, and gathers them into findings. */
#ifndef BENCH_PAIRS_JUDGE_H
#define BENCH_PAIRS_JUDGE_H

#include "baseline.h"
#include "blame.h"
#include "criteria.h"

enum fault {
    FAULT_SILENT,
    FAULT_WRONG_DATA,
    FAULT_MIN_BANDWIDTH,
    FAULT_MAX_LATENCY,
    FAULT_BASELINE_BANDWIDTH,
    FAULT_BASELINE_LATENCY,
    /* These only stand out from the rest of their rail, and do not fail the run. */
    FAULT_LOW_BANDWIDTH,
    FAULT_HIGH_LATENCY,
    FAULTS
};

enum { FAILING_FAULTS = (1 << FAULT_LOW_BANDWIDTH) - 1, FINDING_BYTES = 640 };

struct finding {
    enum fault fault;
    int rail;
    struct suspect suspect;
};

struct judgement {
    struct finding *findings; /* the gravest faults first */
    size_t count;
    size_t failed_links;
};

/* `baseline` may be NULL. The caller frees the findings. */
struct judgement judge(struct fabric *fabric, const struct criteria *criteria,
                       const struct baseline *baseline);

const char *fault_name(enum fault fault);
const char *finding_text(const struct finding *finding, const struct fabric *fabric,
                         char text[FINDING_BYTES]);

#endif
