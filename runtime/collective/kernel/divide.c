/* The division that ends an average of integers. No instruction set has one for vectors. */
#include "collective/kernel/sets.h"

#include <string.h>

/* The divisor may not fit the type: 200 ranks can average int8. */
#define DIVIDE(type, wide)                                                                         \
    static void divide_##type(char *sums, size_t count, size_t divisor)                            \
    {                                                                                              \
        for (size_t i = 0; i < count; i++) {                                                       \
            type##_t value;                                                                        \
            memcpy(&value, sums + i * sizeof value, sizeof value);                                 \
            value = (type##_t)(value / (wide)divisor);                                             \
            memcpy(sums + i * sizeof value, &value, sizeof value);                                 \
        }                                                                                          \
    }

DIVIDE(int8, int64_t)
DIVIDE(int16, int64_t)
DIVIDE(int32, int64_t)
DIVIDE(int64, int64_t)
DIVIDE(uint8, uint64_t)
DIVIDE(uint16, uint64_t)
DIVIDE(uint32, uint64_t)
DIVIDE(uint64, uint64_t)

static void (*const dividers[DTYPE_COUNT])(char *sums, size_t count, size_t divisor) = {
    [PLAIT_INT8] = divide_int8,     [PLAIT_UINT8] = divide_uint8,   [PLAIT_INT16] = divide_int16,
    [PLAIT_UINT16] = divide_uint16, [PLAIT_INT32] = divide_int32,   [PLAIT_UINT32] = divide_uint32,
    [PLAIT_INT64] = divide_int64,   [PLAIT_UINT64] = divide_uint64,
};

void divide_integers(void *dst, void *copy, size_t count, plait_dtype dtype, size_t divisor)
{
    if (divisor > 1)
        dividers[dtype](dst, count, divisor);
    if (copy && count > 0)
        memmove(copy, dst, count * plait_dtype_size(dtype));
}
