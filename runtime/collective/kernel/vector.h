/* Arithmetic on the lanes of one vector.
 *
 * Define VECTOR_BYTES first, and TARGET as the attribute that enables vectors of that size. */
#ifndef PLAIT_COLLECTIVE_KERNEL_VECTOR_H
#define PLAIT_COLLECTIVE_KERNEL_VECTOR_H

#include <stddef.h>
#include <stdint.h>

#define LANEWISE static inline TARGET
#define LANES(type) __attribute__((vector_size(VECTOR_BYTES))) type

/* A cast between these keeps the bits. A comparison gives all ones in the lanes where it holds. */
typedef LANES(int8_t) int8s;
typedef LANES(uint8_t) uint8s;
typedef LANES(int16_t) int16s;
typedef LANES(uint16_t) uint16s;
typedef LANES(int32_t) int32s;
typedef LANES(uint32_t) uint32s;
typedef LANES(int64_t) int64s;
typedef LANES(uint64_t) uint64s;
typedef LANES(float) float32s;
typedef LANES(double) float64s;

/* Lanes of any type. */
typedef uint64s vector;

/* As many 16-bit floats as a vector has float32 lanes. */
typedef uint16_t halves __attribute__((vector_size(VECTOR_BYTES / 2)));

#define CHOOSE(mask, yes, no) (((vector)(mask) & (vector)(yes)) | (~(vector)(mask) & (vector)(no)))

#define BINARY(name, lanes, result)                                                                \
    LANEWISE vector name(vector left, vector right)                                                \
    {                                                                                              \
        lanes a = (lanes)left, b = (lanes)right;                                                   \
        return (vector)(result);                                                                   \
    }

BINARY(band, vector, (a & b))
BINARY(bor, vector, (a | b))
BINARY(bxor, vector, (a ^ b))

/* Unsigned lanes wrap, and give the bits that signed ones should. */
#define INTEGER(bits)                                                                              \
    BINARY(sum_int##bits, uint##bits##s, (a + b))                                                  \
    BINARY(prod_int##bits, uint##bits##s, (a * b))                                                 \
    BINARY(min_int##bits, int##bits##s, CHOOSE(a < b, a, b))

INTEGER(8)
INTEGER(16)
INTEGER(32)
INTEGER(64)

/* The minimum is the OR of the operands that are not the greater. When neither is, that gives -0
 * for a pair of zeros and a NaN if either is one.
 *
 * Which NaN an instruction returns depends on the processor and on how the compiler ordered the
 * operands, so `settle` replaces them all with one. */
#define FLOATING(type, scalar, bits, quiet_nan)                                                    \
    BINARY(sum_##type, type##s, (a + b))                                                           \
    BINARY(prod_##type, type##s, (a * b))                                                          \
    BINARY(min_##type, type##s, (left & ~(vector)(a > b)) | (right & ~(vector)(b > a)))            \
    LANEWISE vector divide_##type(vector sum, uint64_t divisor)                                    \
    {                                                                                              \
        return divisor == 1 ? sum : (vector)((type##s)sum / (scalar)(int64_t)divisor);             \
    }                                                                                              \
    LANEWISE vector settle_##type(vector result)                                                   \
    {                                                                                              \
        type##s a = (type##s)result, b = a;                                                        \
        return CHOOSE(a == b, a, (bits){0} + (quiet_nan));                                         \
    }

FLOATING(float32, float, uint32s, 0x7fc00000)
FLOATING(float64, double, uint64s, 0x7ff8000000000000)

/* Drops the low bits, rounding to nearest even. */
LANEWISE uint32s round_off(uint32s bits, int dropped)
{
    return (bits + ((1U << (dropped - 1)) - 1) + ((bits >> dropped) & 1)) >> dropped;
}

/* Each set has its own way to do these. */
LANEWISE uint32s extend(halves in);
LANEWISE halves shorten(uint32s in);
LANEWISE vector widen_float16(halves in);
LANEWISE halves narrow_float16(vector in);

LANEWISE vector widen_bfloat16(halves in)
{
    return (vector)(extend(in) << 16);
}

LANEWISE halves narrow_bfloat16(vector in)
{
    uint32s bits = (uint32s)in;
    int32s is_nan = (int32s)(bits & 0x7fffffff) > 0x7f800000;
    return shorten((uint32s)CHOOSE(is_nan, (bits >> 16) | 0x40, round_off(bits, 16)));
}

/* Between memory and lanes. 16-bit floats are float32 while they are in a vector. */

typedef vector unaligned_vector __attribute__((aligned(1), may_alias));
typedef halves unaligned_halves __attribute__((aligned(1), may_alias));

LANEWISE vector load_plain(const void *from)
{
    return *(const unaligned_vector *)from;
}

LANEWISE void store_plain(void *to, vector result)
{
    *(unaligned_vector *)to = result;
}

#define HALF(type)                                                                                 \
    LANEWISE vector load_##type(const void *from)                                                  \
    {                                                                                              \
        return widen_##type(*(const unaligned_halves *)from);                                      \
    }                                                                                              \
    LANEWISE void store_##type(void *to, vector result)                                            \
    {                                                                                              \
        *(unaligned_halves *)to = narrow_##type(result);                                           \
    }

HALF(float16)
HALF(bfloat16)

#endif
