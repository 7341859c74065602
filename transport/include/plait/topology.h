/* Which cores, memory, GPU and NICs belong together, and which of a host's ranks gets them. */
#ifndef PLAIT_TOPOLOGY_H
#define PLAIT_TOPOLOGY_H

#include <plait/status.h>

PLAIT_BEGIN_DECLS

typedef struct plait_placement plait_placement;

/* What one rank is assigned. It lives as long as its placement, and may grow at its end.
 * Processors and NUMA nodes have the kernel's numbers. */
typedef struct plait_place {
    int local_rank; /* among the ranks of its host */
    int local_ranks;
    const char *cpus; /* "0-7,64-71" */
    int numa;
    const char *gpu; /* its PCI address, "0000:06:00.0"; NULL if the host has none */
    /* "mlx5_0", and any others that are as near, and then NULL. Ranks with the same NICs take turns
     * at which comes first; the rest follow it in the cyclic order of their PCI addresses. */
    const char *const *nics;
    int nic_count;
    /* Each choice's reason, for people to read. */
    const char *why_cpus;
    const char *why_numa;
    const char *why_gpu;
    const char *why_nics;
} plait_place;

enum { PLAIT_PLACEMENT_MAX_RANKS = 4096 };

/* Places ranks on the machine that the file `topology` describes in hwloc's XML, or on
 * this one if that is NULL. The same inputs give the same placement, and nothing is bound.
 *
 * `bindings` has the processors that each rank may use, such as "0-7,16". NULL, for all or for one,
 * stands for those of the calling thread, or for all that the file allows.
 *
 * PLAIT_ERR_UNSUPPORTED if the library was built without hwloc. */
PLAIT_API plait_status plait_placement_create(const char *topology, int ranks,
                                              const char *const *bindings,
                                              plait_placement **placement);
PLAIT_API void plait_placement_free(plait_placement *placement);

/* NULL if there is no such rank. */
PLAIT_API const plait_place *plait_placement_at(const plait_placement *placement, int local_rank);

/* Binds the calling thread, and so those that it starts later, to the place's processors. */
PLAIT_API plait_status plait_place_bind(const plait_place *place);

PLAIT_END_DECLS

#endif
