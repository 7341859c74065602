/* Bulk copies. */
#ifndef PLAIT_MEMORY_COPY_H
#define PLAIT_MEMORY_COPY_H

#include <string.h>

/* Copies one piece of a transfer of `total` bytes. */
static inline void copy_part(void *to, const void *from, size_t bytes, size_t total)
{
    (void)total;
    memcpy(to, from, bytes);
}

#endif
