/* The NICs to test on this host. */
#ifndef BENCH_PAIRS_NICS_H
#define BENCH_PAIRS_NICS_H

#include "letter.h"

#include <plait/world.h>

/* At least one. Those that the settings name keep their order, and the rest are sorted by name. */
void nics_find(plait_world *world, struct nic_list *nics);

#endif
