/* Reductions as the documentation states them, one element at a time. It shares no code and no
 * tricks with the library. */
#ifndef TESTS_KERNEL_REFERENCE_H
#define TESTS_KERNEL_REFERENCE_H

#include <plait/reduction.h>

enum { DTYPES = PLAIT_FLOAT64 + 1, BUILTIN_OPS = PLAIT_BXOR + 1 };

bool is_float(plait_dtype dtype);
bool op_applies(plait_op op, plait_dtype dtype);

double float_read(plait_dtype dtype, const void *from);
/* Rounds to nearest even. Every NaN becomes the positive, quiet one. */
void float_write(plait_dtype dtype, void *to, double value);

/* dst[i] = (src[0][i] OP src[1][i]) OP ..., where `dst` overlaps no source. */
void reference_fold(plait_dtype dtype, plait_op op, void *dst, const void *const *src,
                    size_t sources, size_t count, size_t divisor);

#endif
