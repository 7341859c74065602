#include "spec.h"

#include "runtime/kernel/reference.h"
#include "support/pattern.h"

#include <math.h>

static const struct {
    const char *name;
    unsigned traits;
} kinds[KINDS] = {
    [BARRIER] = {"barrier", 0},
    [BROADCAST] = {"broadcast", FROM_ROOT},
    [REDUCE] = {"reduce", REDUCES | TO_ROOT},
    [ALLREDUCE] = {"allreduce", REDUCES},
    [REDUCE_SCATTER] = {"reduce_scatter", REDUCES | SPLITS_SRC},
    [REDUCE_SCATTERV] = {"reduce_scatterv", REDUCES | SPLITS_SRC | VARIES},
    [SCAN] = {"scan", REDUCES},
    [EXSCAN] = {"exscan", REDUCES},
    [GATHER] = {"gather", TO_ROOT | SPLITS_DST},
    [GATHERV] = {"gatherv", TO_ROOT | SPLITS_DST | VARIES},
    [SCATTER] = {"scatter", FROM_ROOT | SPLITS_SRC},
    [SCATTERV] = {"scatterv", FROM_ROOT | SPLITS_SRC | VARIES},
    [ALLGATHER] = {"allgather", SPLITS_DST},
    [ALLGATHERV] = {"allgatherv", SPLITS_DST | VARIES},
    [ALLTOALL] = {"alltoall", SPLITS_SRC | SPLITS_DST},
    [ALLTOALLV] = {"alltoallv", SPLITS_SRC | SPLITS_DST | VARIES},
};

const char *kind_name(enum kind kind)
{
    return kinds[kind].name;
}

bool kind_has(enum kind kind, unsigned any_of_traits)
{
    return kinds[kind].traits & any_of_traits;
}

size_t spec_element_bytes(const struct spec *spec)
{
    return spec->user ? spec->user->element_bytes : plait_dtype_size(spec->dtype);
}

size_t spec_share(const struct spec *spec, int from, int to)
{
    if (!kind_has(spec->kind, VARIES))
        return spec->kind == BARRIER ? 0 : spec->count;
    from = kind_has(spec->kind, SPLITS_DST) ? from : 0;
    to = kind_has(spec->kind, SPLITS_SRC) ? to : 0;
    /* In place, a pair must exchange shares of one length. */
    bool swap = spec->place != APART && from > to;
    uint64_t draw = pattern_value(swap ? to : from, (size_t)(swap ? from : to), ~spec->seed);
    const size_t any = (draw >> 8) % (spec->count + 1);
    const size_t lengths[] = {0, any % 4, any, any, spec->count, spec->count};
    return lengths[draw % 6] + spec->surplus;
}

bool spec_flows(const struct spec *spec, int from, int to)
{
    if (kind_has(spec->kind, FROM_ROOT))
        return from == spec->root;
    if (kind_has(spec->kind, TO_ROOT))
        return to == spec->root;
    if (spec->kind == SCAN)
        return from <= to;
    return spec->kind != EXSCAN || from < to;
}

static double signed_below(uint64_t draw, int bound)
{
    return (int)(draw % (uint64_t)(2 * bound - 1)) - (bound - 1);
}

static double float_input(const struct spec *spec, int size, size_t turn, uint64_t draw)
{
    const double sign = draw >> 63 ? -1 : 1;
    if (spec->values == ROUNDING)
        return (spec->op == PLAIT_PROD ? 1 : sign) * (0.7 + 0.6 * (double)(draw << 1) * 0x1p-64);
    if (spec->op == PLAIT_MIN || spec->op == PLAIT_MAX)
        return draw % (16 * (uint64_t)size) == 0 ? NAN : sign * (double)(draw % 251);
    if (spec->op == PLAIT_PROD) /* a few members scale each element, and so none overflows */
        return turn % (size_t)size < 4 ? sign * ldexp(1, (int)signed_below(draw, 4)) : sign;
    if (spec->values == EXACT_IN_32_BITS)
        return signed_below(draw, spec->dtype == PLAIT_FLOAT16 ? 2048 : 256);
    return signed_below(draw, plait_dtype_size(spec->dtype) == 2 ? 256 / size + 1 : 65536);
}

void spec_input(const struct spec *spec, int size, int from, int to, void *data)
{
    const size_t count = spec_share(spec, from, to), element = spec_element_bytes(spec);
    const uint64_t stream = scramble(spec->seed) + (kind_has(spec->kind, SPLITS_SRC) ? to : 0);
    pattern_fill(data, count * element, from, stream);
    if (!kind_has(spec->kind, REDUCES) || spec->user)
        return;
    if (is_float(spec->dtype))
        for (size_t i = 0; i < count; i++)
            float_write(spec->dtype, (char *)data + i * element,
                        float_input(spec, size, i + (size_t)from, pattern_value(from, i, stream)));
    else if (spec->op == PLAIT_PROD) /* even factors would soon leave only zeros */
        for (size_t at = 0; at < count * element; at += element)
            ((unsigned char *)data)[at] = pattern_byte(from, at, stream) | 1;
}

/* A byte stands for the map x -> (high nibble | 1) * x + low nibble, modulo 16. */
static unsigned char compose(unsigned first, unsigned then)
{
    unsigned factor = (then >> 4) | 1;
    return (unsigned char)((factor * ((first >> 4) | 1)) << 4 | ((factor * first + then) & 15));
}

/* An element's first byte is composed the other way round, which shows where elements begin. */
static void combine(void *context, void *left, const void *right, size_t count, plait_dtype dtype)
{
    const struct user_op *user = context;
    CHECK_EQUAL(dtype, user->dtype);
    unsigned char *a = left;
    const unsigned char *b = right;
    for (; count > 0; count--, a += user->element_bytes, b += user->element_bytes) {
        a[0] = compose(b[0], a[0]);
        for (size_t i = 1; i < user->element_bytes; i++)
            a[i] = compose(a[i], b[i]);
    }
}

void user_op_create(struct user_op *user, plait_world *world, plait_dtype dtype,
                    size_t element_bytes, const char *name)
{
    user->dtype = dtype;
    user->element_bytes = element_bytes ? element_bytes : plait_dtype_size(dtype);
    const plait_reduction reduction = {.size = sizeof reduction,
                                       .combine = combine,
                                       .context = user,
                                       .element_bytes = element_bytes,
                                       .name = name};
    CHECK_OK(plait_op_create(world, &reduction, &user->op));
}

void spec_reduction(const struct spec *spec, int size, int to, void *data)
{
    const size_t count = spec_share(spec, 0, to), bytes = count * spec_element_bytes(spec);
    char *inputs = malloc((size_t)size * bytes + 1);
    const void **src = calloc((size_t)size, sizeof *src);
    CHECK(inputs && src);
    size_t sources = 0;
    for (int from = 0; from < size; from++)
        if (spec_flows(spec, from, to)) {
            spec_input(spec, size, from, to, inputs + sources * bytes);
            src[sources] = inputs + sources * bytes;
            sources++;
        }

    if (sources > 0 && spec->user) {
        memcpy(data, inputs, bytes);
        for (size_t i = 1; i < sources; i++)
            combine((void *)spec->user, data, src[i], count, spec->dtype);
    } else if (sources > 0) {
        reference_fold(spec->dtype, spec->op, data, src, sources, count, sources);
    }
    free(src);
    free(inputs);
}
