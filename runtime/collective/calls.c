/* The public collectives with uniform shares. Each checks its arguments and describes itself to the
 * engine. */
#include "collective/arguments.h"

plait_status plait_barrier(plait_group *group, const plait_options *options)
{
    struct call call;
    if (!call_begin(&call, group, BARRIER, FORM_UNIFORM, options) ||
        !call_set_type(&call, PLAIT_UINT8))
        return call.status;
    return call_submit(&call, 0);
}

plait_status plait_broadcast(plait_group *group, void *data, size_t count, plait_dtype dtype,
                             int root, const plait_options *options)
{
    struct call call;
    if (!call_begin(&call, group, BROADCAST, FORM_UNIFORM, options) ||
        !call_set_type(&call, dtype) || !call_set_root(&call, root) ||
        !call_set_count(&call, count, 1) ||
        !call_set_buffers(&call, data, call.collective.bytes, data, call.collective.bytes))
        return call.status;
    return call_submit(&call, count);
}

/* Reductions whose `src` and `dst` are of one length */

static ALWAYS_INLINE plait_status reduce(enum kind kind, plait_group *group, const void *src,
                                         void *dst, size_t count, plait_dtype dtype, plait_op op,
                                         int root, const plait_options *options)
{
    struct call call;
    if (!call_begin(&call, group, kind, FORM_UNIFORM, options) || !call_set_type(&call, dtype) ||
        !call_set_op(&call, op) || (kind == REDUCE && !call_set_root(&call, root)) ||
        !call_set_count(&call, count, 1))
        return call.status;
    size_t bytes = call.collective.bytes;
    bool gets_result = kind == REDUCE ? group->rank == root : kind != EXSCAN || group->rank > 0;
    if (!call_set_buffers(&call, src, bytes, dst, gets_result ? bytes : 0))
        return call.status;
    return call_submit(&call, count);
}

plait_status plait_reduce(plait_group *group, const void *src, void *dst, size_t count,
                          plait_dtype dtype, plait_op op, int root, const plait_options *options)
{
    return reduce(REDUCE, group, src, dst, count, dtype, op, root, options);
}

plait_status plait_allreduce(plait_group *group, const void *src, void *dst, size_t count,
                             plait_dtype dtype, plait_op op, const plait_options *options)
{
    return reduce(ALLREDUCE, group, src, dst, count, dtype, op, 0, options);
}

plait_status plait_scan(plait_group *group, const void *src, void *dst, size_t count,
                        plait_dtype dtype, plait_op op, const plait_options *options)
{
    return reduce(SCAN, group, src, dst, count, dtype, op, 0, options);
}

plait_status plait_exscan(plait_group *group, const void *src, void *dst, size_t count,
                          plait_dtype dtype, plait_op op, const plait_options *options)
{
    return reduce(EXSCAN, group, src, dst, count, dtype, op, 0, options);
}

/* Collectives that divide a buffer among the members */

static ALWAYS_INLINE plait_status exchange(enum kind kind, plait_group *group, const void *src,
                                           void *dst, size_t count, plait_dtype dtype, plait_op op,
                                           int root, const plait_options *options)
{
    struct call call;
    if (!call_begin(&call, group, kind, FORM_UNIFORM, options) || !call_set_type(&call, dtype) ||
        (kind_reduces(kind) && !call_set_op(&call, op)) ||
        (kind_has_root(kind) && !call_set_root(&call, root)) ||
        !call_set_count(&call, count, group->size))
        return call.status;
    size_t share = call.collective.bytes;
    size_t whole = kind_has_root(kind) && group->rank != root ? 0 : share * (size_t)group->size;
    if (!call_set_buffers(&call, src, kind_divides_src(kind) ? whole : share, dst,
                          kind_divides_dst(kind) ? whole : share))
        return call.status;
    return call_submit(&call, count);
}

plait_status plait_reduce_scatter(plait_group *group, const void *src, void *dst, size_t count,
                                  plait_dtype dtype, plait_op op, const plait_options *options)
{
    return exchange(REDUCE_SCATTER, group, src, dst, count, dtype, op, 0, options);
}

plait_status plait_gather(plait_group *group, const void *src, void *dst, size_t count,
                          plait_dtype dtype, int root, const plait_options *options)
{
    return exchange(GATHER, group, src, dst, count, dtype, 0, root, options);
}

plait_status plait_scatter(plait_group *group, const void *src, void *dst, size_t count,
                           plait_dtype dtype, int root, const plait_options *options)
{
    return exchange(SCATTER, group, src, dst, count, dtype, 0, root, options);
}

plait_status plait_allgather(plait_group *group, const void *src, void *dst, size_t count,
                             plait_dtype dtype, const plait_options *options)
{
    return exchange(ALLGATHER, group, src, dst, count, dtype, 0, 0, options);
}

plait_status plait_alltoall(plait_group *group, const void *src, void *dst, size_t count,
                            plait_dtype dtype, const plait_options *options)
{
    return exchange(ALLTOALL, group, src, dst, count, dtype, 0, 0, options);
}
