/* Lists of processors, in the kernel's notation. */
#ifndef PLAIT_TOPOLOGY_CPUS_H
#define PLAIT_TOPOLOGY_CPUS_H

#include <hwloc.h>

#include <stdbool.h>

/* Reads "0-7,16". hwloc's own parser accepts open ranges, and ignores what follows a mistake. */
bool cpus_parse(const char *text, hwloc_cpuset_t cpus);

#endif
