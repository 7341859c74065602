#include "clock.h"
#include "core/worker.h"

static struct environment environment;
static nanoseconds (*read_real_clock)(void);
static nanoseconds stopped_at; /* 0 while it runs */
static nanoseconds lead;

static nanoseconds read_clock(void)
{
    return stopped_at != 0 ? stopped_at : read_real_clock() + lead;
}

void clock_stop(plait_worker *worker)
{
    if (read_real_clock == NULL) {
        environment = *worker->environment;
        read_real_clock = environment.now;
        environment.now = read_clock;
    }
    stopped_at = read_clock();
    /* It may have read the real clock, and must not see time go back. */
    if (stopped_at < read_real_clock())
        stopped_at = read_real_clock();
    worker->environment = &environment;
}

void clock_advance(double seconds)
{
    stopped_at += (nanoseconds)(seconds * (double)SECOND);
}

void clock_run(void)
{
    lead = read_clock() - read_real_clock();
    stopped_at = 0;
}
