#include "collective/reducer.h"
#include "group/group.h"

#include <stdlib.h>

void user_fold(const struct reducer *reducer, void *dst, void *copy, const void *const *src,
               size_t sources, size_t count, void *scratch)
{
    size_t bytes = count * reducer->element;
    if (bytes == 0)
        return;
    void *sum = dst;
    for (size_t i = 1; i < sources; i++)
        if (src[i] == dst)
            sum = scratch;
    if (sum != src[0])
        memcpy(sum, src[0], bytes);
    for (size_t i = 1; i < sources; i++)
        reducer->combine(reducer->context, sum, src[i], count, reducer->dtype);
    if (sum != dst)
        memcpy(dst, sum, bytes);
    if (copy != NULL)
        memcpy(copy, sum, bytes);
}

void reducer_fold_for(const struct reducer *reducer, void *dst, const void *const *src,
                      size_t sources, size_t count, size_t members, void *scratch)
{
    if (reducer->fold != NULL)
        reducer->fold(dst, NULL, src, sources, count, members);
    else
        user_fold(reducer, dst, NULL, src, sources, count, scratch);
}

/* Partial results */

static bool is_widened(const struct reducer *reducer)
{
    return reducer->fold != NULL && reducer->kernels->widen[reducer->dtype] != NULL;
}

size_t partial_size(const struct reducer *reducer)
{
    return is_widened(reducer) ? sizeof(float) : reducer->element;
}

void partial_load(const struct reducer *reducer, void *partial, const void *src, size_t count)
{
    if (is_widened(reducer))
        reducer->kernels->widen[reducer->dtype](partial, src, count);
    else
        copy_bytes(partial, src, count * reducer->element);
}

static fold_kernel *partial_kernel(const struct reducer *reducer)
{
    plait_dtype dtype = is_widened(reducer) ? PLAIT_FLOAT32 : reducer->dtype;
    return reducer->kernels->fold[dtype][reducer->op == PLAIT_AVG ? PLAIT_SUM : reducer->op];
}

void partial_combine(const struct reducer *reducer, void *left, const void *right, size_t count)
{
    if (reducer->fold == NULL) {
        if (count > 0)
            reducer->combine(reducer->context, left, right, count, reducer->dtype);
        return;
    }
    const void *operands[] = {left, right};
    partial_kernel(reducer)(left, NULL, operands, 2, count, 1);
}

void partial_fold(const struct reducer *reducer, void *dst, const void *const *src, size_t sources,
                  size_t count, void *scratch)
{
    if (reducer->fold != NULL)
        partial_kernel(reducer)(dst, NULL, src, sources, count, 1);
    else
        user_fold(reducer, dst, NULL, src, sources, count, scratch);
}

void partial_finish(const struct reducer *reducer, void *dst, const void *const *src,
                    size_t sources, size_t count, size_t members, void *scratch)
{
    if (!is_widened(reducer)) {
        reducer_fold_for(reducer, dst, src, sources, count, members, scratch);
        return;
    }
    if (sources > 1)
        partial_fold(reducer, scratch, src, sources, count, NULL);
    partial_store(reducer, dst, sources > 1 ? scratch : src[0], count, members);
}

static void store_narrowed_average(const struct reducer *reducer, uint16_t *dst,
                                   const float *partial, size_t count, size_t operands)
{
    float quotients[256];
    for (size_t done = 0; done < count; done += ARRAY_LENGTH(quotients)) {
        size_t part = min_size(count - done, ARRAY_LENGTH(quotients));
        const void *sums = partial + done;
        reducer->kernels->fold[PLAIT_FLOAT32][PLAIT_AVG](quotients, NULL, &sums, 1, part, operands);
        reducer->kernels->narrow[reducer->dtype]((char *)dst + done * sizeof *dst, quotients, part);
    }
}

void partial_store(const struct reducer *reducer, void *dst, const void *partial, size_t count,
                   size_t operands)
{
    bool is_average = reducer->fold != NULL && reducer->op == PLAIT_AVG;
    if (is_widened(reducer) && is_average)
        store_narrowed_average(reducer, dst, partial, count, operands);
    else if (is_widened(reducer))
        reducer->kernels->narrow[reducer->dtype](dst, partial, count);
    else if (is_average)
        reducer->fold(dst, NULL, &partial, 1, count, operands);
    else
        copy_bytes(dst, partial, count * reducer->element);
}

/* Users' operations */

static uint16_t fingerprint_of(const plait_reduction *reduction)
{
    uint64_t hash = hash_in(0, reduction->element_bytes);
    for (const char *letter = reduction->name; letter != NULL && *letter != '\0'; letter++)
        hash = hash_in(hash, (unsigned char)*letter);
    return (uint16_t)(hash | SIGNATURE_USER_OP);
}

/* The first free place, which may be new; -1 without memory. */
static int find_free_op(struct engine *engine)
{
    for (int i = 0; i < engine->user_op_count; i++)
        if (engine->user_ops[i].reduction.combine == NULL)
            return i;
    struct user_op *ops =
        reallocarray(engine->user_ops, (size_t)engine->user_op_count + 1, sizeof *ops);
    if (ops == NULL)
        return -1;
    engine->user_ops = ops;
    return engine->user_op_count++;
}

plait_status plait_op_create(plait_world *world, const plait_reduction *reduction, plait_op *op)
{
    if (world == NULL || op == NULL)
        return plait_fail(world != NULL ? world->worker : NULL, PLAIT_ERR_INVALID,
                          "plait_op_create: an argument is NULL");
    struct user_op made;
    plait_status status = plait_struct_read(world->worker, "plait_reduction", reduction,
                                            &made.reduction, sizeof made.reduction);
    if (status != PLAIT_OK)
        return status;
    if (made.reduction.combine == NULL)
        return plait_fail(world->worker, PLAIT_ERR_INVALID, "the reduction's `combine` is NULL");
    made.fingerprint = fingerprint_of(&made.reduction);
    made.reduction.name = NULL;

    plait_worker_hold(world->worker);
    int place = find_free_op(&world->engine);
    if (place >= 0)
        world->engine.user_ops[place] = made;
    plait_worker_release(world->worker);
    if (place < 0)
        return plait_fail(world->worker, PLAIT_ERR_NOMEM, "no memory for an operation");
    *op = FIRST_USER_OP + place;
    return PLAIT_OK;
}

bool engine_find_op(plait_world *world, plait_op op, struct user_op *found)
{
    const struct engine *engine = &world->engine;
    plait_worker_hold(world->worker);
    bool exists = op >= FIRST_USER_OP && op - FIRST_USER_OP < engine->user_op_count &&
                  engine->user_ops[op - FIRST_USER_OP].reduction.combine != NULL;
    if (exists)
        *found = engine->user_ops[op - FIRST_USER_OP];
    plait_worker_release(world->worker);
    return exists;
}

plait_status plait_op_free(plait_world *world, plait_op op)
{
    if (world == NULL)
        return plait_fail(NULL, PLAIT_ERR_INVALID, "plait_op_free: the world is NULL");
    struct user_op found;
    plait_worker_hold(world->worker);
    bool exists = engine_find_op(world, op, &found);
    if (exists)
        world->engine.user_ops[op - FIRST_USER_OP].reduction.combine = NULL;
    plait_worker_release(world->worker);
    if (!exists)
        return plait_fail(world->worker, PLAIT_ERR_INVALID,
                          "cannot free operation %d: plait_op_create did not give it, or it has "
                          "been freed",
                          op);
    return PLAIT_OK;
}

const char *plait_world_simd(const plait_world *world)
{
    return world != NULL ? world->engine.kernels->name : NULL;
}
