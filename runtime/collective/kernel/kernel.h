/* The arithmetic of built-in reductions, for each instruction set.
 *
 * Every set gives the same bits, NaNs included, whatever the alignment or the length. No pointer
 * needs any alignment. To that end a fold returns every NaN as the positive, quiet one without a
 * payload, and orders -0 before +0. So each operation commutes, bit for bit. */
#ifndef PLAIT_COLLECTIVE_KERNEL_H
#define PLAIT_COLLECTIVE_KERNEL_H

#include <plait/reduction.h>

enum { DTYPE_COUNT = PLAIT_FLOAT64 + 1, BUILTIN_OP_COUNT = PLAIT_BXOR + 1 };

static inline size_t dtype_size(plait_dtype dtype)
{
    static const uint8_t sizes[DTYPE_COUNT] = {
        [PLAIT_INT8] = 1,    [PLAIT_UINT8] = 1,    [PLAIT_INT16] = 2,   [PLAIT_UINT16] = 2,
        [PLAIT_INT32] = 4,   [PLAIT_UINT32] = 4,   [PLAIT_INT64] = 8,   [PLAIT_UINT64] = 8,
        [PLAIT_FLOAT16] = 2, [PLAIT_BFLOAT16] = 2, [PLAIT_FLOAT32] = 4, [PLAIT_FLOAT64] = 8};
    return sizes[dtype];
}

/* dst[i] = (((src[0][i] OP src[1][i]) OP src[2][i]) ...), over `sources` >= 1 operands, in one pass
 * over `dst` (two for an integer average). 16-bit floats accumulate in 32 bits and are rounded
 * once. PLAIT_AVG sums, then divides by `divisor` >= 1; the other operations ignore it. If `copy`
 * is not NULL, it gets the result too. `dst` and `copy` may each equal any one of the sources, but
 * overlap none in another way. */
typedef void fold_kernel(void *dst, void *copy, const void *const *src, size_t sources,
                         size_t count, size_t divisor);

/* Between a 16-bit float and float32. Narrowing rounds to nearest even. A NaN stays one. */
typedef void convert_kernel(void *dst, const void *src, size_t count);

struct kernels {
    const char *name;
    fold_kernel *fold[DTYPE_COUNT][BUILTIN_OP_COUNT]; /* NULL for bitwise operations on floats */
    convert_kernel *widen[DTYPE_COUNT];               /* NULL but for the 16-bit floats */
    convert_kernel *narrow[DTYPE_COUNT];
};

/* "avx512", "avx2", "generic", or "auto" for the widest. NULL if this processor lacks the set. */
const struct kernels *kernels_find(const char *name);

#endif
