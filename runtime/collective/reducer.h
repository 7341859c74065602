/* One face for built-in and users' reductions. */
#ifndef PLAIT_COLLECTIVE_REDUCER_H
#define PLAIT_COLLECTIVE_REDUCER_H

#include "base/compiler.h"
#include "collective/kernel/kernel.h"

/* A user's operation, as the world keeps it. */
struct user_op {
    plait_reduction reduction;
    uint16_t fingerprint; /* stands for it in signatures */
};

struct reducer {
    fold_kernel *fold; /* NULL for a user's operation */
    const struct kernels *kernels;
    plait_dtype dtype;
    plait_op op;
    size_t element;
    /* Copied, so that the operation can be freed meanwhile. */
    void (*combine)(void *context, void *left, const void *right, size_t count, plait_dtype dtype);
    void *context;
};

void user_fold(const struct reducer *reducer, void *dst, void *copy, const void *const *src,
               size_t sources, size_t count, void *scratch);

/* As fold_kernel. A user's operation needs `scratch`, of `count` elements, if `dst` is any source
 * but the first. */
static inline void reducer_fold(const struct reducer *reducer, void *dst, void *copy,
                                const void *const *src, size_t sources, size_t count, void *scratch)
{
    if (likely(reducer->fold != NULL))
        reducer->fold(dst, copy, src, sources, count, sources);
    else
        user_fold(reducer, dst, copy, src, sources, count, scratch);
}

/* The same where the sources stand for so many members, which is what an average divides by. */
void reducer_fold_for(const struct reducer *reducer, void *dst, const void *const *src,
                      size_t sources, size_t count, size_t members, void *scratch);

/* Partial results, for algorithms that reduce in several steps. They are wider than the elements
 * for 16-bit floats, and are not yet divided for an average. */

size_t partial_size(const struct reducer *reducer);
void partial_load(const struct reducer *reducer, void *partial, const void *src, size_t count);
/* left = left OP right */
void partial_combine(const struct reducer *reducer, void *left, const void *right, size_t count);
/* As reducer_fold, from partials to a partial. */
void partial_fold(const struct reducer *reducer, void *dst, const void *const *src, size_t sources,
                  size_t count, void *scratch);
/* As reducer_fold_for, from partials. Those of 16-bit floats always need `scratch`. */
void partial_finish(const struct reducer *reducer, void *dst, const void *const *src,
                    size_t sources, size_t count, size_t members, void *scratch);
/* The partial stands for `operands` members. It is left as it was. */
void partial_store(const struct reducer *reducer, void *dst, const void *partial, size_t count,
                   size_t operands);

#endif
