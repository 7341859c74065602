/* Seeded random numbers, so that a failure can be repeated and all ranks draw the same. */
#ifndef TESTS_SUPPORT_RANDOM_H
#define TESTS_SUPPORT_RANDOM_H

#include <stdint.h>
#include <stdlib.h>

/* SplitMix64. */
typedef struct prng {
    uint64_t state;
} prng;

/* A bijection in which every input bit affects every output bit. */
static inline uint64_t scramble(uint64_t x)
{
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
    x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
    return x ^ (x >> 31);
}

/* The sequence for `seed`. Setting TEST_SEED in the environment explores others. */
static inline prng prng_seeded(uint64_t seed)
{
    const char *other = getenv("TEST_SEED");
    prng generator = {seed ^ (other ? scramble(strtoull(other, NULL, 0)) : 0)};
    return generator;
}

static inline uint64_t prng_next(prng *generator)
{
    generator->state += 0x9e3779b97f4a7c15;
    return scramble(generator->state);
}

/* In [0, bound); `bound` is not 0. */
static inline uint64_t prng_below(prng *generator, uint64_t bound)
{
    return prng_next(generator) % bound;
}

#endif
