/* UCX unpacks addresses and keys without a length, and aborts on bytes that it did not pack. So
 * ours begin with a checksum of the rest. It guards against damage, not against forgery. */
#ifndef PLAIT_UCX_SEAL_H
#define PLAIT_UCX_SEAL_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* FNV-1a. */
static inline uint64_t seal_of(const void *sealed, size_t bytes)
{
    const unsigned char *data = sealed;
    uint64_t sum = 0xcbf29ce484222325;
    for (size_t i = sizeof sum; i < bytes; i++)
        sum = (sum ^ data[i]) * 0x100000001b3;
    return sum;
}

static inline void seal(void *sealed, size_t bytes)
{
    uint64_t sum = seal_of(sealed, bytes);
    memcpy(sealed, &sum, sizeof sum);
}

/* `bytes` must at least hold the seal. */
static inline bool seal_is_intact(const void *sealed, size_t bytes)
{
    uint64_t sum = seal_of(sealed, bytes);
    return memcmp(sealed, &sum, sizeof sum) == 0;
}

#endif
