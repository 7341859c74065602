/* Turns a public call's arguments into a collective, a few at a time. Each step returns false after
 * reporting what is wrong, and leaves the status in the call. */
#ifndef PLAIT_COLLECTIVE_ARGUMENTS_H
#define PLAIT_COLLECTIVE_ARGUMENTS_H

#include "collective/roles.h"

#include <plait/collective.h>

enum {
    TABLES = 4, /* of varied shares: lengths and offsets, for each of the two buffers */
    MEMBERS_ON_STACK = 16
};

struct call {
    struct collective collective;
    const plait_options *options; /* NULL, or `own_options` */
    plait_options own_options;
    uint16_t op_code;
    plait_status status;
    size_t own_tables[TABLES * MEMBERS_ON_STACK]; /* for a call that blocks */
};

/* The message is headed by the collective's name. The macro lets the compiler see that it is false.
 */
COLD void call_report(struct call *call, plait_status status, const char *format, ...)
    PLAIT_PRINTF(3, 4);
#define call_refuse(...) (call_report(__VA_ARGS__), false)

bool call_read_options(struct call *call, const plait_options *options);
bool call_set_other_op(struct call *call, plait_op op);
bool call_resolve_overlap(struct call *call);

static ALWAYS_INLINE bool call_begin(struct call *call, plait_group *group, enum kind kind,
                                     enum form form, const plait_options *options)
{
    struct collective *collective = &call->collective;
    collective->group = group;
    collective->kind = kind;
    collective->form = form;
    collective->root = 0;
    collective->bytes = 0;
    collective->reducer.fold = NULL;
    collective->tables = NULL;
    collective->result_home = NULL;
    collective->epilogue = NULL;
    call->options = NULL;
    call->op_code = 0;
    return likely(group != NULL && options == NULL) || call_read_options(call, options);
}

static ALWAYS_INLINE bool call_set_type(struct call *call, plait_dtype dtype)
{
    if (unlikely((unsigned)dtype >= DTYPE_COUNT))
        return call_refuse(call, PLAIT_ERR_INVALID, "%d is not a plait_dtype", (int)dtype);
    call->collective.reducer.dtype = dtype;
    call->collective.reducer.element = dtype_size(dtype);
    return true;
}

static ALWAYS_INLINE bool call_set_op(struct call *call, plait_op op)
{
    struct reducer *reducer = &call->collective.reducer;
    reducer->kernels = call->collective.group->world->engine.kernels;
    reducer->op = op;
    call->op_code = (uint16_t)op;
    if (likely((unsigned)op < BUILTIN_OP_COUNT))
        reducer->fold = reducer->kernels->fold[reducer->dtype][op];
    return likely(reducer->fold != NULL) || call_set_other_op(call, op);
}

static ALWAYS_INLINE bool call_set_root(struct call *call, int root)
{
    int size = call->collective.group->size;
    call->collective.root = root;
    return likely((unsigned)root < (unsigned)size) ||
           call_refuse(call, PLAIT_ERR_INVALID, "the root is %d, but the ranks run from 0 to %d",
                       root, size - 1);
}

/* `shares` of `count` elements must fit in memory. */
static ALWAYS_INLINE bool call_set_count(struct call *call, size_t count, int shares)
{
    struct collective *collective = &call->collective;
    ptrdiff_t whole;
    size_t bytes;
    if (unlikely(__builtin_mul_overflow(count, collective->reducer.element, &bytes) ||
                 __builtin_mul_overflow(bytes, shares, &whole)))
        return call_refuse(call, PLAIT_ERR_INVALID,
                           "the size overflows: the count is %zu, of %zu bytes each", count,
                           collective->reducer.element);
    collective->count = count;
    collective->bytes = bytes;
    collective->sent.each = collective->received.each = bytes;
    collective->sent.lengths = collective->received.lengths = NULL;
    return true;
}

/* The lengths are those that this member touches. */
static ALWAYS_INLINE bool call_set_buffers(struct call *call, const void *src, size_t src_bytes,
                                           void *dst, size_t dst_bytes)
{
    struct collective *collective = &call->collective;
    collective->src = src;
    collective->dst = dst;
    if (unlikely((src == NULL && src_bytes > 0) || (dst == NULL && dst_bytes > 0)))
        return call_refuse(call, PLAIT_ERR_INVALID, "%s is NULL",
                           collective->kind == BROADCAST  ? "`data`"
                           : src == NULL && src_bytes > 0 ? "`src`"
                                                          : "`dst`");
    if (src == dst && kind_divides_src(collective->kind) == kind_divides_dst(collective->kind) &&
        collective->form == FORM_UNIFORM)
        return true;
    bool overlap = (uintptr_t)src < (uintptr_t)dst + dst_bytes &&
                   (uintptr_t)dst < (uintptr_t)src + src_bytes && src_bytes > 0 && dst_bytes > 0;
    return likely(!overlap) || call_resolve_overlap(call);
}

static ALWAYS_INLINE plait_status call_submit(struct call *call, size_t count)
{
    struct collective *collective = &call->collective;
    collective->signature =
        signature_of(collective->kind, collective->form, collective->reducer.dtype, call->op_code,
                     (uint32_t)collective->root, count);
    return collective_submit(collective, call->options);
}

#endif
