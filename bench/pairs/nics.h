/* The NICs to test on this host. */
#ifndef BENCH_PAIRS_NICS_H
#define BENCH_PAIRS_NICS_H

#include "letter.h"

#include <plait/world.h>

enum { WORLD_SETTINGS_BYTES = NIC_NAME_BYTES + 128 };

/* For plait_init. They keep the world to one interface, and off the RDMA NICs where they can. Or
 * one dead NIC would cut its host off from the conductor, and its other NICs would go untested. */
const char *nics_settings_for_world(char text[WORLD_SETTINGS_BYTES]);

/* At least one. Those that the settings name keep their order, and the rest are sorted by name. */
void nics_find(plait_world *world, struct nic_list *nics);

#endif
