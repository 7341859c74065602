/* A worker that uses one NIC, with the memory that it sends from and receives into. */
#ifndef BENCH_PAIRS_TESTER_H
#define BENCH_PAIRS_TESTER_H

#include "letter.h"

enum { MESSAGE_BYTES = 1 << 20 };

struct tester {
    plait_worker *worker; /* NULL while it is closed */
    unsigned char *source;
    unsigned char *sink;
    size_t sink_bytes;
};

bool tester_open(struct tester *tester, const struct nic_entry *nic, const plait_key *key,
                 char trouble[REASON_BYTES]);
/* The only way to end an operation whose peer is silent. Their callbacks may run. */
void tester_close(struct tester *tester, double timeout);

/* Makes the sink that large, with every page touched. */
void tester_reserve(struct tester *tester, size_t bytes);
/* MESSAGE_BYTES of the source: the same on every host, and unlike those of nearby numbers at every
 * position. So data that is stale or out of place shows, though no time goes into writing it. */
const unsigned char *tester_message(const struct tester *tester, uint64_t number);

/* SplitMix64's finaliser. */
static inline uint64_t scramble(uint64_t value)
{
    value = (value ^ value >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    value = (value ^ value >> 27) * UINT64_C(0x94d049bb133111eb);
    return value ^ value >> 31;
}

#endif
