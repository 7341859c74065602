/* Data that depends on rank, position and iteration, so that bytes from the wrong sender, the wrong
 * place or an earlier round never pass for the right ones. */
#ifndef TESTS_SUPPORT_PATTERN_H
#define TESTS_SUPPORT_PATTERN_H

#include "support/check.h"
#include "support/random.h"

#define CHECK_PATTERN(data, bytes, rank, iteration)                                                \
    check_pattern(__FILE__, __LINE__, (data), (bytes), (rank), (iteration))

static inline uint64_t pattern_value(int rank, size_t position, uint64_t iteration)
{
    return scramble(scramble(((uint64_t)rank + 1) << 40 ^ iteration) + position);
}

static inline unsigned char pattern_byte(int rank, size_t position, uint64_t iteration)
{
    return (unsigned char)(pattern_value(rank, position / 8, iteration) >> (position % 8 * 8));
}

/* Whole words go at once, since some tests move gigabytes. That assumes little-endian order. */
static inline void pattern_fill(void *data, size_t bytes, int rank, uint64_t iteration)
{
    unsigned char *out = (unsigned char *)data;
    size_t at = 0;
    for (; at + 8 <= bytes; at += 8) {
        uint64_t word = pattern_value(rank, at / 8, iteration);
        memcpy(out + at, &word, 8);
    }
    for (; at < bytes; at++)
        out[at] = pattern_byte(rank, at, iteration);
}

/* The offset of the first wrong byte, or `bytes` if there is none. */
static inline size_t pattern_mismatch(const void *data, size_t bytes, int rank, uint64_t iteration)
{
    const unsigned char *in = (const unsigned char *)data;
    size_t at = 0;
    for (; at + 8 <= bytes; at += 8) {
        uint64_t word = pattern_value(rank, at / 8, iteration);
        if (memcmp(in + at, &word, 8) != 0)
            break;
    }
    while (at < bytes && in[at] == pattern_byte(rank, at, iteration))
        at++;
    return at;
}

static inline void check_pattern(const char *file, int line, const void *data, size_t bytes,
                                 int rank, uint64_t iteration)
{
    size_t at = pattern_mismatch(data, bytes, rank, iteration);
    if (at < bytes)
        check_fail(file, line, "byte %zu of %zu from rank %d in iteration %llu is %#x, not %#x", at,
                   bytes, rank, (unsigned long long)iteration, ((const unsigned char *)data)[at],
                   pattern_byte(rank, at, iteration));
}

#endif
