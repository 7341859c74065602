/* A clock for workers that stands still until it is told, so that no test waits for a timeout. */
#ifndef TESTS_NET_CLOCK_H
#define TESTS_NET_CLOCK_H

#include <plait/worker.h>

/* Gives the worker this clock, and stops it. */
void clock_stop(plait_worker *worker);
void clock_advance(double seconds);
/* Lets it run on from where it stands, which any call that blocks needs. */
void clock_run(void);

#endif
