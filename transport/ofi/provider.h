/* Which of libfabric's providers a rail uses, and what is known about it beyond its fi_info. */
#ifndef PLAIT_OFI_PROVIDER_H
#define PLAIT_OFI_PROVIDER_H

#include "base/compiler.h" /* first, or libfabric 1.x defines container_of */

#include <plait/backend.h>

#include <rdma/fabric.h>

enum trait {
    TRAIT_SOFTWARE = 1,       /* it needs no RDMA device, and pins nothing */
    TRAIT_SOCKETS = 2,        /* it listens on an IP address and port */
    TRAIT_HIDDEN_CACHE = 4,   /* its keys do not show whether it caches registrations */
    TRAIT_MISSES_WAKEUPS = 8, /* its manual advises short sleeps */
    TRAIT_KNOWN_SOURCES = 16, /* RMA must come from an endpoint that the target has connected to */
    TRAIT_NO_TRYWAIT = 32,    /* fi_trywait neither looks at a queue nor quiets its descriptor */
    TRAIT_NO_SLEEP = 64, /* it is layered over such a provider, so its descriptor is of no use */
    TRAIT_SLOW_TO_NOTICE = 128 /* it looks for connections that have ended only every 10 ms */
};

struct provider {
    struct fi_info *info; /* for fi_freeinfo */
    unsigned traits;
    char name[64];
    char device[64];
};

bool provider_choose(const plait_rail_params *params, struct provider *provider,
                     char reason[PLAIT_RAIL_REASON_BYTES]);

#endif
