#include "reference.h"

#include <math.h>
#include <string.h>

bool is_float(plait_dtype dtype)
{
    return dtype >= PLAIT_FLOAT16;
}

bool op_applies(plait_op op, plait_dtype dtype)
{
    return !is_float(dtype) || op < PLAIT_BAND;
}

/* The layout of a 16-bit float. */
struct half {
    int fraction_bits, bias;
    unsigned infinity;
};

static struct half half_of(plait_dtype dtype)
{
    return dtype == PLAIT_FLOAT16 ? (struct half){10, 15, 0x7c00} : (struct half){7, 127, 0x7f80};
}

static double half_value(struct half half, unsigned bits)
{
    unsigned magnitude = bits & 0x7fff, one = 1U << half.fraction_bits;
    int exponent = (int)(magnitude / one);
    double value = magnitude == half.infinity ? INFINITY : NAN;
    if (exponent == 0)
        value = ldexp(magnitude, 1 - half.bias - half.fraction_bits);
    else if (magnitude < half.infinity)
        value = ldexp(one + magnitude % one, exponent - half.bias - half.fraction_bits);
    return bits & 0x8000 ? -value : value;
}

static unsigned half_bits(struct half half, double value)
{
    unsigned sign = signbit(value) ? 0x8000 : 0, one = 1U << half.fraction_bits;
    if (isnan(value))
        return half.infinity + one / 2;
    if (fabs(value) >= ldexp(2, half.bias))
        return sign | half.infinity;
    int exponent = fabs(value) < ldexp(1, 1 - half.bias) ? 1 - half.bias : ilogb(value);
    unsigned units = (unsigned)rint(ldexp(fabs(value), half.fraction_bits - exponent));
    return sign | ((unsigned)(exponent + half.bias - 1) * one + units);
}

union element {
    uint16_t half;
    float single;
    double twice;
    uint64_t bits;
};

/* Little-endian, so that a narrow integer is the low part of `bits`. */
static union element element_read(const void *from, size_t size)
{
    union element element = {.bits = 0};
    memcpy(&element, from, size);
    return element;
}

static double float_value(plait_dtype dtype, union element element)
{
    if (dtype == PLAIT_FLOAT64)
        return element.twice;
    return dtype == PLAIT_FLOAT32 ? element.single : half_value(half_of(dtype), element.half);
}

double float_read(plait_dtype dtype, const void *from)
{
    return float_value(dtype, element_read(from, plait_dtype_size(dtype)));
}

void float_write(plait_dtype dtype, void *to, double value)
{
    union element element = {.twice = isnan(value) ? NAN : value};
    if (dtype == PLAIT_FLOAT32)
        element.single = (float)element.twice;
    else if (dtype != PLAIT_FLOAT64)
        element.half = (uint16_t)half_bits(half_of(dtype), value);
    memcpy(to, &element, plait_dtype_size(dtype));
}

static double combine_floats(plait_op op, double a, double b)
{
    if (op != PLAIT_MIN && op != PLAIT_MAX)
        return op == PLAIT_PROD ? a * b : a + b;
    if (isnan(a) || isnan(b))
        return NAN;
    bool a_is_less = a == b ? signbit(a) != 0 : a < b;
    return a_is_less == (op == PLAIT_MIN) ? a : b;
}

/* A double has enough digits that rounding its result to float equals computing in float. */
static double accumulated(plait_dtype dtype, double value)
{
    return dtype == PLAIT_FLOAT64 ? value : (float)value;
}

static bool is_signed(plait_dtype dtype)
{
    return dtype == PLAIT_INT8 || dtype == PLAIT_INT16 || dtype == PLAIT_INT32 ||
           dtype == PLAIT_INT64;
}

static int64_t as_signed(uint64_t bits, size_t size)
{
    size_t unused = 64 - 8 * size;
    return (int64_t)(bits << unused) >> unused;
}

static uint64_t combine_integers(plait_dtype dtype, size_t size, plait_op op, uint64_t a,
                                 uint64_t b)
{
    bool a_is_less = is_signed(dtype) ? as_signed(a, size) < as_signed(b, size) : a < b;
    switch (op) {
    case PLAIT_PROD:
        return a * b;
    case PLAIT_MIN:
        return a_is_less ? a : b;
    case PLAIT_MAX:
        return a_is_less ? b : a;
    case PLAIT_BAND:
        return a & b;
    case PLAIT_BOR:
        return a | b;
    case PLAIT_BXOR:
        return a ^ b;
    default:
        return a + b;
    }
}

static uint64_t divide_integer(plait_dtype dtype, size_t size, uint64_t sum, size_t divisor)
{
    if (is_signed(dtype))
        return (uint64_t)(as_signed(sum, size) / (int64_t)divisor);
    return element_read(&sum, size).bits / divisor;
}

static union element combine(plait_dtype dtype, size_t size, plait_op op, union element so_far,
                             union element next)
{
    if (is_float(dtype))
        so_far.twice =
            accumulated(dtype, combine_floats(op, so_far.twice, float_value(dtype, next)));
    else
        so_far.bits = combine_integers(dtype, size, op, so_far.bits, next.bits);
    return so_far;
}

void reference_fold(plait_dtype dtype, plait_op op, void *dst, const void *const *src,
                    size_t sources, size_t count, size_t divisor)
{
    size_t size = plait_dtype_size(dtype);
    if (op != PLAIT_AVG)
        divisor = 1;
    for (size_t at = 0; at < count * size; at += size) {
        union element result = element_read((const char *)src[0] + at, size);
        if (is_float(dtype))
            result.twice = float_value(dtype, result);
        for (size_t i = 1; i < sources; i++)
            result =
                combine(dtype, size, op, result, element_read((const char *)src[i] + at, size));

        if (is_float(dtype)) {
            float_write(dtype, (char *)dst + at,
                        accumulated(dtype, result.twice / (double)divisor));
        } else {
            result.bits = divide_integer(dtype, size, result.bits, divisor);
            memcpy((char *)dst + at, &result, size);
        }
    }
}
