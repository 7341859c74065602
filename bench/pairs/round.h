/* Measures the links of one round. */
#ifndef BENCH_PAIRS_ROUND_H
#define BENCH_PAIRS_ROUND_H

#include "conductor.h"
#include "fabric.h"

/* `links` are all those of one rail and round. `opens_nics` if the last round was on another. */
void round_run(struct conductor *conductor, struct fabric *fabric, struct link *links, int count,
               bool opens_nics);

#endif
