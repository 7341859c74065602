/* The public collectives whose shares vary in length. */
#include "collective/arguments.h"

#include <stdlib.h>

/* NULL after refusing the call. */
static size_t *tables_of(struct call *call)
{
    struct collective *collective = &call->collective;
    plait_group *group = collective->group;
    if (group->size <= MEMBERS_ON_STACK &&
        (call->options == NULL || call->options->request == NULL))
        return call->own_tables;
    if (collective->tables != NULL)
        return collective->tables;
    plait_worker_hold(group->world->worker);
    collective->tables = group->series.spare_tables;
    group->series.spare_tables = NULL;
    plait_worker_release(group->world->worker);
    if (collective->tables == NULL)
        collective->tables = calloc(TABLES * (size_t)group->size, sizeof(size_t));
    if (collective->tables == NULL)
        call_report(call, PLAIT_ERR_NOMEM, "no memory for its counts");
    return collective->tables;
}

/* Copies the caller's arrays, in bytes, and gives the length that the buffer must have. */
static ALWAYS_INLINE bool set_shares(struct call *call, struct shares *shares, const size_t *counts,
                                     const size_t *offsets, size_t *extent)
{
    struct collective *collective = &call->collective;
    size_t size = (size_t)collective->group->size;
    size_t element = collective->reducer.element;
    if (counts == NULL)
        return call_refuse(call, PLAIT_ERR_INVALID, "the array of counts is NULL");
    size_t *tables = tables_of(call);
    if (tables == NULL)
        return false;
    size_t *lengths = tables + (shares == &collective->sent ? 0 : 2 * size);
    size_t *places = lengths + size;
    *shares = (struct shares){.lengths = lengths, .offsets = places};
    *extent = 0;
    for (size_t rank = 0; rank < size; rank++) {
        ptrdiff_t end;
        places[rank] = *extent;
        if (__builtin_mul_overflow(counts[rank], element, &lengths[rank]) ||
            (offsets != NULL && __builtin_mul_overflow(offsets[rank], element, &places[rank])) ||
            __builtin_add_overflow(places[rank], lengths[rank], &end))
            return call_refuse(call, PLAIT_ERR_INVALID,
                               "the size overflows at rank %zu's share, whose count is %zu", rank,
                               counts[rank]);
        if (lengths[rank] > 0 && (size_t)end > *extent)
            *extent = (size_t)end;
    }
    return true;
}

plait_status plait_gatherv(plait_group *group, const void *src, size_t count, void *dst,
                           const size_t *counts, const size_t *offsets, plait_dtype dtype, int root,
                           const plait_options *options)
{
    struct call call;
    size_t extent = 0;
    if (!call_begin(&call, group, GATHER, FORM_VARIED, options) || !call_set_type(&call, dtype) ||
        !call_set_root(&call, root) || !call_set_count(&call, count, 1) ||
        (group->rank == root &&
         !set_shares(&call, &call.collective.received, counts, offsets, &extent)) ||
        !call_set_buffers(&call, src, call.collective.bytes, dst, extent))
        return call.status;
    return call_submit(&call, 0);
}

plait_status plait_scatterv(plait_group *group, const void *src, const size_t *counts,
                            const size_t *offsets, void *dst, size_t count, plait_dtype dtype,
                            int root, const plait_options *options)
{
    struct call call;
    size_t extent = 0;
    if (!call_begin(&call, group, SCATTER, FORM_VARIED, options) || !call_set_type(&call, dtype) ||
        !call_set_root(&call, root) || !call_set_count(&call, count, 1) ||
        (group->rank == root &&
         !set_shares(&call, &call.collective.sent, counts, offsets, &extent)) ||
        !call_set_buffers(&call, src, extent, dst, call.collective.bytes))
        return call.status;
    return call_submit(&call, 0);
}

/* It takes the root's place in the signature. */
static int hash_counts(const plait_group *group, const size_t *counts)
{
    uint64_t hash = 0;
    for (int rank = 0; rank < group->size; rank++)
        hash = hash_in(hash, counts[rank]);
    return (int)(hash >> 33);
}

static size_t own_count(const plait_group *group, const size_t *counts)
{
    return counts != NULL ? counts[group->rank] : 0;
}

plait_status plait_allgatherv(plait_group *group, const void *src, void *dst, const size_t *counts,
                              const size_t *offsets, plait_dtype dtype,
                              const plait_options *options)
{
    struct call call;
    size_t extent = 0;
    if (!call_begin(&call, group, ALLGATHER, FORM_VARIED, options) ||
        !call_set_type(&call, dtype) || !call_set_count(&call, own_count(group, counts), 1) ||
        !set_shares(&call, &call.collective.received, counts, offsets, &extent) ||
        !call_set_buffers(&call, src, call.collective.bytes, dst, extent))
        return call.status;
    /* Across nodes the counts choose the algorithm, and members pass on each other's shares. */
    if (unlikely(!group->on_one_node))
        call.collective.root = hash_counts(group, counts);
    return call_submit(&call, 0);
}

plait_status plait_alltoallv(plait_group *group, const void *src, const size_t *src_counts,
                             const size_t *src_offsets, void *dst, const size_t *dst_counts,
                             const size_t *dst_offsets, plait_dtype dtype,
                             const plait_options *options)
{
    struct call call;
    size_t src_extent = 0;
    size_t dst_extent = 0;
    if (!call_begin(&call, group, ALLTOALL, FORM_VARIED, options) || !call_set_type(&call, dtype) ||
        !set_shares(&call, &call.collective.sent, src_counts, src_offsets, &src_extent) ||
        !set_shares(&call, &call.collective.received, dst_counts, dst_offsets, &dst_extent) ||
        !call_set_buffers(&call, src, src_extent, dst, dst_extent))
        return call.status;
    return call_submit(&call, 0);
}

plait_status plait_reduce_scatterv(plait_group *group, const void *src, void *dst,
                                   const size_t *counts, plait_dtype dtype, plait_op op,
                                   const plait_options *options)
{
    struct call call;
    size_t extent = 0;
    if (!call_begin(&call, group, REDUCE_SCATTER, FORM_VARIED, options) ||
        !call_set_type(&call, dtype) || !call_set_op(&call, op) ||
        !call_set_count(&call, own_count(group, counts), 1) ||
        !set_shares(&call, &call.collective.sent, counts, NULL, &extent) ||
        !call_set_buffers(&call, src, extent, dst, call.collective.bytes))
        return call.status;
    /* Every member must divide the vector alike, so all the counts are part of the signature. */
    call.collective.root = hash_counts(group, counts);
    return call_submit(&call, extent / call.collective.reducer.element);
}
