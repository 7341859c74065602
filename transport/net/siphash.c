#include "net/siphash.h"

static uint64_t rotate(uint64_t word, int bits)
{
    return word << bits | word >> (64 - bits);
}

static uint64_t little_endian(const unsigned char *bytes, size_t count)
{
    uint64_t word = 0;
    while (count-- > 0)
        word = word << 8 | bytes[count];
    return word;
}

static void stir(uint64_t v[4], int rounds)
{
    while (rounds-- > 0) {
        v[0] += v[1];
        v[2] += v[3];
        v[1] = rotate(v[1], 13) ^ v[0];
        v[3] = rotate(v[3], 16) ^ v[2];
        v[0] = rotate(v[0], 32) + v[3];
        v[2] += v[1];
        v[1] = rotate(v[1], 17) ^ v[2];
        v[3] = rotate(v[3], 21) ^ v[0];
        v[2] = rotate(v[2], 32);
    }
}

static void absorb(uint64_t v[4], uint64_t word)
{
    v[3] ^= word;
    stir(v, 2);
    v[0] ^= word;
}

static uint64_t squeeze(uint64_t v[4])
{
    stir(v, 4);
    return v[0] ^ v[1] ^ v[2] ^ v[3];
}

struct digest siphash(const plait_key *key, const void *message, size_t bytes)
{
    uint64_t k0 = little_endian(key->bytes, 8);
    uint64_t k1 = little_endian(key->bytes + 8, 8);
    uint64_t v[4] = {k0 ^ 0x736f6d6570736575, k1 ^ 0x646f72616e646f6d ^ 0xee,
                     k0 ^ 0x6c7967656e657261, k1 ^ 0x7465646279746573};
    const unsigned char *next = message;
    for (size_t words = bytes / 8; words > 0; words--, next += 8)
        absorb(v, little_endian(next, 8));
    absorb(v, (uint64_t)bytes << 56 | little_endian(next, bytes % 8));

    v[2] ^= 0xee;
    uint64_t low = squeeze(v);
    v[1] ^= 0xdd;
    return (struct digest){low, squeeze(v)};
}
