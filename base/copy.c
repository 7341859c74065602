#include "base/copy.h"

#include <stdbool.h>

#if defined(__x86_64__)

#include <immintrin.h>

#define AVX2 __attribute__((target("avx2")))

enum {
    SHORT_COPY = 512,
    /* Streaming stores end in a fence that waits for memory. */
    WORTH_STREAMING = 2 << 10
};

static bool is_tuned(void)
{
    return __builtin_cpu_is("amd") && __builtin_cpu_supports("avx2");
}

static ALWAYS_INLINE void spoil(const char *line)
{
    *(volatile char *)line = 0;
}

/* Whole lines of the destination, with its ragged ends left to memcpy. */
static AVX2 ALWAYS_INLINE void copy_lines(char *to, const char *from, size_t bytes, bool streams,
                                          bool takes_over)
{
    size_t done = -(uintptr_t)to % CACHE_LINE;
    memcpy(to, from, CACHE_LINE);
    for (; done + CACHE_LINE <= bytes; done += CACHE_LINE) {
        __m256i low = _mm256_loadu_si256((const __m256i *)(from + done));
        __m256i high = _mm256_loadu_si256((const __m256i *)(from + done) + 1);
        if (streams) {
            _mm256_stream_si256((__m256i *)(to + done), low);
            _mm256_stream_si256((__m256i *)(to + done) + 1, high);
        } else {
            _mm256_store_si256((__m256i *)(to + done), low);
            _mm256_store_si256((__m256i *)(to + done) + 1, high);
        }
        if (takes_over)
            spoil(from + done);
    }
    memcpy(to + done, from + done, bytes - done);
    /* Streaming stores are not ordered before the release that publishes them. */
    if (streams)
        _mm_sfence();
}

static AVX2 void copy_tuned(void *to, const void *from, size_t bytes, bool streams, bool takes_over)
{
    if (streams && takes_over)
        copy_lines(to, from, bytes, true, true);
    else if (streams)
        copy_lines(to, from, bytes, true, false);
    else if (takes_over)
        copy_lines(to, from, bytes, false, true);
    else
        copy_lines(to, from, bytes, false, false);
}

static ALWAYS_INLINE void copy(void *to, const void *from, size_t bytes, bool streams,
                               bool takes_over)
{
    if (bytes >= SHORT_COPY && is_tuned())
        copy_tuned(to, from, bytes, streams && bytes >= WORTH_STREAMING, takes_over);
    else
        copy_bytes(to, from, bytes);
}

void take_over_lines(const void *buffer, size_t bytes)
{
    if (is_tuned())
        for (size_t offset = 0; offset < bytes; offset += CACHE_LINE)
            spoil((const char *)buffer + offset);
}

#else

static void copy(void *to, const void *from, size_t bytes, bool streams, bool takes_over)
{
    (void)streams;
    (void)takes_over;
    copy_bytes(to, from, bytes);
}

void take_over_lines(const void *buffer, size_t bytes)
{
    (void)buffer;
    (void)bytes;
}

#endif

void copy_piece(void *to, const void *from, size_t bytes, size_t total)
{
    copy(to, from, bytes, total >= BEYOND_THE_CACHES, false);
}

void copy_for_others(void *to, const void *from, size_t bytes)
{
    copy(to, from, bytes, true, false);
}

void copy_and_take_over(void *to, const void *from, size_t bytes, size_t total)
{
    copy(to, from, bytes, total >= BEYOND_THE_CACHES, true);
}
