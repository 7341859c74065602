/* Hints to the compiler and the processor. */
#ifndef PLAIT_BASE_COMPILER_H
#define PLAIT_BASE_COMPILER_H

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#define COLD __attribute__((cold, noinline))
#define NOINLINE __attribute__((noinline))
#define ALWAYS_INLINE inline __attribute__((always_inline))

#define container_of(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))
#define ARRAY_LENGTH(array) (sizeof(array) / sizeof((array)[0]))

enum {
    CACHE_LINE = 64,
    /* Processors fetch lines in pairs, so words with different writers stay this far apart. */
    SHARING_DISTANCE = 128
};

static inline size_t min_size(size_t a, size_t b)
{
    return a < b ? a : b;
}

static inline size_t round_up(size_t value, size_t multiple)
{
    return (value + multiple - 1) / multiple * multiple;
}

static inline void cpu_relax(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

/* Keeps earlier loads before later ones. x86 does so by itself, and gcc's ThreadSanitizer refuses
 * fences. */
static inline void acquire_fence(void)
{
#if defined(__x86_64__)
    atomic_signal_fence(memory_order_acquire);
#else
    atomic_thread_fence(memory_order_acquire);
#endif
}

/* memcpy of a few words, with no call. No load is wider than a word: the caller has probably
 * just stored the data, and a wider one would have to wait for that to leave the core. */
static ALWAYS_INLINE void copy_short(void *to, const void *from, size_t bytes)
{
    char *out = to;
    const char *in = from;
    if (likely(bytes >= 8)) {
        for (size_t done = 0; done + 8 < bytes; done += 8) {
            memcpy(out + done, in + done, 8);
            __asm__(""); /* or the loop becomes a call to memcpy */
        }
        memcpy(out + bytes - 8, in + bytes - 8, 8);
    } else if (bytes >= 4) {
        memcpy(out, in, 4);
        memcpy(out + bytes - 4, in + bytes - 4, 4);
    } else if (bytes > 0) {
        out[0] = in[0];
        out[bytes / 2] = in[bytes / 2];
        out[bytes - 1] = in[bytes - 1];
    }
}

/* memcpy, for lengths that are often short or 0, with pointers that may then be NULL. */
static ALWAYS_INLINE void copy_bytes(void *to, const void *from, size_t bytes)
{
    if (likely(bytes <= 48))
        copy_short(to, from, bytes);
    else
        memcpy(to, from, bytes);
}

#endif
