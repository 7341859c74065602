/* Shared segments. They are memfds, so a crash leaves nothing behind and the size of /dev/shm does
 * not matter; and they are sealed against shrinking, so no peer can cause a SIGBUS. On failure
 * these functions set errno. */
#ifndef PLAIT_MEMORY_SEGMENT_H
#define PLAIT_MEMORY_SEGMENT_H

#include <stdbool.h>
#include <stddef.h>

/* Returns a descriptor, or -1. */
int segment_create(const char *name, size_t bytes);
bool segment_grow(int fd, size_t bytes);
/* 0 for a descriptor that is no sealed segment. */
size_t segment_size(int fd);
/* NULL if the segment is shorter than `bytes`. A forked child does not inherit the mapping. */
void *segment_map(int fd, size_t bytes);

/* strerror, with the remedy for the limits that segments and sockets run into. */
const char *explain_errno(int error);

#endif
