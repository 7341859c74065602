/* The sizes and names of element types and built-in operations. */
#include "collective/kernel/kernel.h"

static const char *const dtype_names[DTYPE_COUNT] = {
    [PLAIT_INT8] = "int8",         [PLAIT_UINT8] = "uint8",     [PLAIT_INT16] = "int16",
    [PLAIT_UINT16] = "uint16",     [PLAIT_INT32] = "int32",     [PLAIT_UINT32] = "uint32",
    [PLAIT_INT64] = "int64",       [PLAIT_UINT64] = "uint64",   [PLAIT_FLOAT16] = "float16",
    [PLAIT_BFLOAT16] = "bfloat16", [PLAIT_FLOAT32] = "float32", [PLAIT_FLOAT64] = "float64",
};

static const char *const op_names[BUILTIN_OP_COUNT] = {
    [PLAIT_SUM] = "sum", [PLAIT_PROD] = "prod", [PLAIT_MIN] = "min", [PLAIT_MAX] = "max",
    [PLAIT_AVG] = "avg", [PLAIT_BAND] = "band", [PLAIT_BOR] = "bor", [PLAIT_BXOR] = "bxor",
};

size_t plait_dtype_size(plait_dtype dtype)
{
    return (unsigned)dtype < DTYPE_COUNT ? dtype_size(dtype) : 0;
}

const char *plait_dtype_name(plait_dtype dtype)
{
    return (unsigned)dtype < DTYPE_COUNT ? dtype_names[dtype] : NULL;
}

const char *plait_op_name(plait_op op)
{
    return (unsigned)op < BUILTIN_OP_COUNT ? op_names[op] : NULL;
}
