/* The kernels of one instruction set, and their table.
 *
 * Define what vector.h needs first, and also SET and SET_NAME, the table's symbol and name. */
#ifndef PLAIT_COLLECTIVE_KERNEL_TEMPLATE_H
#define PLAIT_COLLECTIVE_KERNEL_TEMPLATE_H

#include "collective/kernel/loops.h"
#include "collective/kernel/sets.h"

/* A set with very wide vectors may leave what would not fill one to a narrower set. */
#ifdef SHORT_SET
enum { FOLDS_SHORT = 0 };
#else
enum { FOLDS_SHORT = 1 };
#define SHORT_SET SET
#endif

/* The loops. There are half as many as kernels, which halves the time to compile them. */

#define FOLD(name, ...)                                                                            \
    static const struct recipe name = {__VA_ARGS__};                                               \
    static TARGET                                                                                  \
        __attribute__((noinline)) void run_##name(void *dst, void *copy, const void *const *src,   \
                                                  size_t sources, size_t bytes, uint64_t tweak)    \
    {                                                                                              \
        const struct operands all = {dst, copy, src, sources, bytes, tweak};                       \
        if (FOLDS_SHORT && bytes < (name).step)                                                    \
            fold_short(&(name), &all);                                                             \
        else                                                                                       \
            fold_long(&(name), &all);                                                              \
    }

#define PLAIN(bits) (bits) / 8, sizeof(vector), load_plain, store_plain
#define PACKED(type) sizeof(uint16_t), sizeof(halves), load_##type, store_##type

#define INTEGER_FOLDS(bits)                                                                        \
    FOLD(int##bits##_sum, PLAIN(bits), .combine = sum_int##bits)                                   \
    FOLD(int##bits##_prod, PLAIN(bits), .combine = prod_int##bits)                                 \
    FOLD(int##bits##_min, PLAIN(bits), .combine = min_int##bits, .flips = true)

#define FLOAT_FOLDS(type, form, lane)                                                              \
    FOLD(type##_sum, form, sum_##lane, .divide = divide_##lane, .settle = settle_##lane)           \
    FOLD(type##_prod, form, prod_##lane, .settle = settle_##lane)                                  \
    FOLD(type##_min, form, min_##lane, .flips = true, .settle = settle_##lane)

FOLD(bytes_and, PLAIN(8), .combine = band)
FOLD(bytes_or, PLAIN(8), .combine = bor)
FOLD(bytes_xor, PLAIN(8), .combine = bxor)
INTEGER_FOLDS(8)
INTEGER_FOLDS(16)
INTEGER_FOLDS(32)
INTEGER_FOLDS(64)
FLOAT_FOLDS(float16, PACKED(float16), float32)
FLOAT_FOLDS(bfloat16, PACKED(bfloat16), float32)
FLOAT_FOLDS(float32, PLAIN(32), float32)
FLOAT_FOLDS(float64, PLAIN(64), float64)

/* The kernels */

#define KERNEL(type, op, bits, loop, tweak)                                                        \
    static void fold_##type##_##op(void *dst, void *copy, const void *const *src, size_t sources,  \
                                   size_t count, size_t divisor)                                   \
    {                                                                                              \
        const size_t bytes = count * ((bits) / 8);                                                 \
        if (FOLDS_SHORT || bytes >= (loop).step)                                                   \
            run_##loop(dst, copy, src, sources, bytes, tweak);                                     \
        else                                                                                       \
            SHORT_SET.fold[PLAIT_##type][PLAIT_##op](dst, copy, src, sources, count, divisor);     \
    }

#define AVERAGE_KERNEL(type, sum)                                                                  \
    static void fold_##type##_AVG(void *dst, void *copy, const void *const *src, size_t sources,   \
                                  size_t count, size_t divisor)                                    \
    {                                                                                              \
        sum(dst, NULL, src, sources, count, divisor);                                              \
        divide_integers(dst, copy, count, PLAIT_##type, divisor);                                  \
    }

/* The sign bit of each lane in a word. Flipping it turns unsigned order into signed order, and
 * reverses the order of floats; flipping every bit reverses that of integers. */
#define SIGNS(bits) (UINT64_MAX / UINT##bits##_MAX << ((bits)-1))

#define INTEGER_KERNELS(bits)                                                                      \
    KERNEL(INT##bits, SUM, bits, int##bits##_sum, 0)                                               \
    KERNEL(INT##bits, PROD, bits, int##bits##_prod, 0)                                             \
    KERNEL(INT##bits, MIN, bits, int##bits##_min, 0)                                               \
    KERNEL(INT##bits, MAX, bits, int##bits##_min, UINT64_MAX)                                      \
    KERNEL(UINT##bits, MIN, bits, int##bits##_min, SIGNS(bits))                                    \
    KERNEL(UINT##bits, MAX, bits, int##bits##_min, ~SIGNS(bits))                                   \
    KERNEL(INT##bits, BAND, bits, bytes_and, 0)                                                    \
    KERNEL(INT##bits, BOR, bits, bytes_or, 0)                                                      \
    KERNEL(INT##bits, BXOR, bits, bytes_xor, 0)                                                    \
    AVERAGE_KERNEL(INT##bits, fold_INT##bits##_SUM)                                                \
    AVERAGE_KERNEL(UINT##bits, fold_INT##bits##_SUM)

#define FLOAT_KERNELS(TYPE, type, bits, lane_bits)                                                 \
    KERNEL(TYPE, SUM, bits, type##_sum, 1)                                                         \
    KERNEL(TYPE, AVG, bits, type##_sum, divisor)                                                   \
    KERNEL(TYPE, PROD, bits, type##_prod, 0)                                                       \
    KERNEL(TYPE, MIN, bits, type##_min, 0)                                                         \
    KERNEL(TYPE, MAX, bits, type##_min, SIGNS(lane_bits))

#define CONVERSIONS(type)                                                                          \
    static TARGET void widen_all_##type(void *dst, const void *src, size_t count)                  \
    {                                                                                              \
        convert(dst, sizeof(float), store_plain, src, sizeof(uint16_t), load_##type, count);       \
    }                                                                                              \
    static TARGET void narrow_all_##type(void *dst, const void *src, size_t count)                 \
    {                                                                                              \
        convert(dst, sizeof(uint16_t), store_##type, src, sizeof(float), load_plain, count);       \
    }

INTEGER_KERNELS(8)
INTEGER_KERNELS(16)
INTEGER_KERNELS(32)
INTEGER_KERNELS(64)
FLOAT_KERNELS(FLOAT16, float16, 16, 32)
FLOAT_KERNELS(BFLOAT16, bfloat16, 16, 32)
FLOAT_KERNELS(FLOAT32, float32, 32, 32)
FLOAT_KERNELS(FLOAT64, float64, 64, 64)
CONVERSIONS(float16)
CONVERSIONS(bfloat16)

/* The table. Unsigned integers share the kernels to which the sign makes no difference. */

#define ENTRY(type, op) [PLAIT_##op] = fold_##type##_##op
#define ARITHMETIC(type, twin)                                                                     \
    ENTRY(twin, SUM), ENTRY(twin, PROD), ENTRY(type, MIN), ENTRY(type, MAX), ENTRY(type, AVG)
#define BITWISE(twin) ENTRY(twin, BAND), ENTRY(twin, BOR), ENTRY(twin, BXOR)

const struct kernels SET = {
    .name = SET_NAME,
    .fold[PLAIT_INT8] = {ARITHMETIC(INT8, INT8), BITWISE(INT8)},
    .fold[PLAIT_UINT8] = {ARITHMETIC(UINT8, INT8), BITWISE(INT8)},
    .fold[PLAIT_INT16] = {ARITHMETIC(INT16, INT16), BITWISE(INT16)},
    .fold[PLAIT_UINT16] = {ARITHMETIC(UINT16, INT16), BITWISE(INT16)},
    .fold[PLAIT_INT32] = {ARITHMETIC(INT32, INT32), BITWISE(INT32)},
    .fold[PLAIT_UINT32] = {ARITHMETIC(UINT32, INT32), BITWISE(INT32)},
    .fold[PLAIT_INT64] = {ARITHMETIC(INT64, INT64), BITWISE(INT64)},
    .fold[PLAIT_UINT64] = {ARITHMETIC(UINT64, INT64), BITWISE(INT64)},
    .fold[PLAIT_FLOAT16] = {ARITHMETIC(FLOAT16, FLOAT16)},
    .fold[PLAIT_BFLOAT16] = {ARITHMETIC(BFLOAT16, BFLOAT16)},
    .fold[PLAIT_FLOAT32] = {ARITHMETIC(FLOAT32, FLOAT32)},
    .fold[PLAIT_FLOAT64] = {ARITHMETIC(FLOAT64, FLOAT64)},
    .widen = {[PLAIT_FLOAT16] = widen_all_float16, [PLAIT_BFLOAT16] = widen_all_bfloat16},
    .narrow = {[PLAIT_FLOAT16] = narrow_all_float16, [PLAIT_BFLOAT16] = narrow_all_bfloat16},
};

#endif
