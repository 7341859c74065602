/* SipHash-2-4 with 128 bits of output (Aumasson and Bernstein, 2012): the keyed function with which
 * peers prove the job's key. */
#ifndef PLAIT_NET_SIPHASH_H
#define PLAIT_NET_SIPHASH_H

#include <plait/worker.h>

struct digest {
    uint64_t low, high;
};

struct digest siphash(const plait_key *key, const void *message, size_t bytes);

/* In a time that does not depend on where they differ. */
static inline bool digests_are_equal(struct digest a, struct digest b)
{
    return ((a.low ^ b.low) | (a.high ^ b.high)) == 0;
}

#endif
