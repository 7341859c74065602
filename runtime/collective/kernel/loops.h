/* The loops of the kernels, written once for all types and operations.
 *
 * Each is inlined into a kernel that passes it constants, so no call through a pointer remains. */
#ifndef PLAIT_COLLECTIVE_KERNEL_LOOPS_H
#define PLAIT_COLLECTIVE_KERNEL_LOOPS_H

#include "collective/kernel/vector.h"

#include <stdbool.h>
#include <string.h>

#define LOOP static inline TARGET __attribute__((always_inline))

/* How one kind of lane is reduced by one operation. */
struct recipe {
    size_t element; /* bytes in memory of an element, */
    size_t step;    /* and of the elements that fill a vector */
    vector (*load)(const void *from);
    void (*store)(void *to, vector result);
    vector (*combine)(vector left, vector right);
    bool flips;                                     /* operands and result are XORed with `tweak` */
    vector (*divide)(vector sum, uint64_t divisor); /* if set, divides the result by `tweak` */
    vector (*settle)(vector result);                /* for floats */
};

struct operands {
    char *dst, *copy;
    const void *const *src;
    size_t sources, bytes;
    uint64_t tweak; /* lets one loop serve several kernels */
};

LOOP const char *source(const struct operands *all, size_t index, size_t at)
{
    return (const char *)all->src[index] + at;
}

LOOP vector get(const struct recipe *how, const struct operands *all, const void *from)
{
    return how->load(from) ^ (how->flips ? all->tweak : 0);
}

LOOP vector finish(const struct recipe *how, const struct operands *all, vector result)
{
    result ^= how->flips ? all->tweak : 0;
    if (how->divide)
        result = how->divide(result, all->tweak);
    return how->settle ? how->settle(result) : result;
}

LOOP void put(const struct recipe *how, const struct operands *all, size_t at, vector result)
{
    vector packed;
    how->store(&packed, finish(how, all, result));
    memcpy(all->dst + at, &packed, how->step);
    if (all->copy)
        memcpy(all->copy + at, &packed, how->step);
}

LOOP vector fold_one(const struct recipe *how, const struct operands *all, size_t at)
{
    vector result = get(how, all, source(all, 0, at));
    for (size_t i = 1; i < all->sources; i++)
        result = how->combine(result, get(how, all, source(all, i, at)));
    return result;
}

/* Four vectors at once hide the operation's latency, and take whole cache lines from a source. */
LOOP void fold_four(const struct recipe *how, const struct operands *all, size_t at)
{
    const size_t step = how->step;
    const char *from = source(all, 0, at);
    vector a = get(how, all, from), b = get(how, all, from + step);
    vector c = get(how, all, from + 2 * step), d = get(how, all, from + 3 * step);
    for (size_t i = 1; i < all->sources; i++) {
        from = source(all, i, at);
        a = how->combine(a, get(how, all, from));
        b = how->combine(b, get(how, all, from + step));
        c = how->combine(c, get(how, all, from + 2 * step));
        d = how->combine(d, get(how, all, from + 3 * step));
    }
    put(how, all, at, a);
    put(how, all, at + step, b);
    put(how, all, at + 2 * step, c);
    put(how, all, at + 3 * step, d);
}

/* For a vector or more. The last vector may overlap the one before it, so it is computed first,
 * while a source that is also the destination is still intact. */
LOOP void fold_long(const struct recipe *how, const struct operands *all)
{
    const size_t last = all->bytes - how->step;
    vector ending = fold_one(how, all, last);
    size_t at = 0;
    for (; at + 3 * how->step <= last; at += 4 * how->step)
        fold_four(how, all, at);
    for (; at < last; at += how->step)
        put(how, all, at, fold_one(how, all, at));
    put(how, all, last, ending);
}

LOOP vector get_word(const struct recipe *how, const struct operands *all, const char *from,
                     size_t bytes)
{
    uint64_t word = 0;
    memcpy(&word, from, bytes);
    return get(how, all, &(vector){word});
}

/* At most 8 bytes, in the first lanes of a vector. */
LOOP void fold_word(const struct recipe *how, const struct operands *all, size_t at, size_t bytes)
{
    vector result = get_word(how, all, source(all, 0, at), bytes), packed;
    for (size_t i = 1; i < all->sources; i++)
        result = how->combine(result, get_word(how, all, source(all, i, at), bytes));
    how->store(&packed, finish(how, all, result));
    memcpy(all->dst + at, &packed, bytes);
    if (all->copy)
        memcpy(all->copy + at, &packed, bytes);
}

/* For less than a vector. */
LOOP void fold_short(const struct recipe *how, const struct operands *all)
{
    size_t at = 0;
    if (how->element < sizeof(uint64_t))
        for (; all->bytes - at >= sizeof(uint64_t); at += sizeof(uint64_t))
            fold_word(how, all, at, sizeof(uint64_t));
    for (; at < all->bytes; at += how->element)
        fold_word(how, all, at, how->element);
}

/* Converts `count` elements of `from_size` bytes into ones of `to_size`. */
LOOP void convert(char *to, size_t to_size, void (*store)(void *, vector), const char *from,
                  size_t from_size, vector (*load)(const void *), size_t count)
{
    const size_t lanes = VECTOR_BYTES / sizeof(float);
    for (; count >= lanes; count -= lanes, from += lanes * from_size, to += lanes * to_size)
        store(to, load(from));
    if (count > 0) {
        vector rest = {0};
        memcpy(&rest, from, count * from_size);
        store(&rest, load(&rest));
        memcpy(to, &rest, count * to_size);
    }
}

#endif
