/* The sizes and names of element types and built-in operations. */
#include "collective/kernel/kernel.h"

static const struct {
    const char *name;
    size_t size;
} dtypes[DTYPE_COUNT] = {
    [PLAIT_INT8] = {"int8", 1},       [PLAIT_UINT8] = {"uint8", 1},
    [PLAIT_INT16] = {"int16", 2},     [PLAIT_UINT16] = {"uint16", 2},
    [PLAIT_INT32] = {"int32", 4},     [PLAIT_UINT32] = {"uint32", 4},
    [PLAIT_INT64] = {"int64", 8},     [PLAIT_UINT64] = {"uint64", 8},
    [PLAIT_FLOAT16] = {"float16", 2}, [PLAIT_BFLOAT16] = {"bfloat16", 2},
    [PLAIT_FLOAT32] = {"float32", 4}, [PLAIT_FLOAT64] = {"float64", 8},
};

static const char *const op_names[BUILTIN_OP_COUNT] = {
    [PLAIT_SUM] = "sum", [PLAIT_PROD] = "prod", [PLAIT_MIN] = "min", [PLAIT_MAX] = "max",
    [PLAIT_AVG] = "avg", [PLAIT_BAND] = "band", [PLAIT_BOR] = "bor", [PLAIT_BXOR] = "bxor",
};

size_t plait_dtype_size(plait_dtype dtype)
{
    return (unsigned)dtype < DTYPE_COUNT ? dtypes[dtype].size : 0;
}

const char *plait_dtype_name(plait_dtype dtype)
{
    return (unsigned)dtype < DTYPE_COUNT ? dtypes[dtype].name : NULL;
}

const char *plait_op_name(plait_op op)
{
    return (unsigned)op < BUILTIN_OP_COUNT ? op_names[op] : NULL;
}
