/* Reaching a peer's memory: by mapping its heap, or by cross-memory attach. */
#include "memory/segment.h"
#include "shm/shm.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

/* Maps past the segment's end, to leave it room to double; `heap_valid` says how much may be
 * touched. */
static bool widen_view(struct shm_link *link, size_t size)
{
    struct heap_view *view = malloc(sizeof *view);
    void *base = mmap(NULL, 2 * size, PROT_READ | PROT_WRITE, MAP_SHARED, link->heap_fd, 0);
    if (view == NULL || base == MAP_FAILED) {
        if (base != MAP_FAILED)
            munmap(base, 2 * size);
        free(view);
        return false;
    }
    madvise(base, 2 * size, MADV_DONTFORK);
    madvise(base, 2 * size, MADV_DONTDUMP);
    *view = (struct heap_view){.smaller = link->heap, .base = base, .bytes = 2 * size};
    link->heap = view;
    return true;
}

void *shm_map(struct link *base, uint64_t offset, size_t bytes)
{
    struct shm_link *link = (struct shm_link *)base;
    uint64_t end;
    if (__builtin_add_overflow(offset, bytes, &end))
        return NULL;
    if (unlikely(link->heap == NULL || end > link->heap_valid)) {
        size_t size = link->heap_fd >= 0 ? segment_size(link->heap_fd) : 0;
        if (size == 0 || end > size ||
            ((link->heap == NULL || size > link->heap->bytes) && !widen_view(link, size)))
            return NULL;
        link->heap_valid = size;
    }
    return link->heap->base + offset;
}

void heap_views_release(struct shm_link *link)
{
    while (link->heap != NULL) {
        struct heap_view *view = link->heap;
        link->heap = view->smaller;
        munmap(view->base, view->bytes);
        free(view);
    }
    if (link->heap_fd >= 0)
        close(link->heap_fd);
}

/* The peer may have died unnoticed, and its pid gone to another process. So the same call also
 * reads what we already know, the peer's address. It may move less than it was asked to. */
static int read_some(const struct shm_link *link, void *to, uint64_t address, size_t *bytes)
{
    plait_address seen;
    struct iovec local[] = {{&seen, sizeof seen}, {to, *bytes}};
    struct iovec remote[] = {{(void *)(uintptr_t)link->identity_address, sizeof seen},
                             {(void *)(uintptr_t)address, *bytes}};
    ssize_t moved = process_vm_readv(link->pid, local, 2, remote, 2, 0);
    if (moved <= (ssize_t)sizeof seen)
        return moved < 0 ? errno : EFAULT;
    *bytes = (size_t)moved - sizeof seen;
    return memcmp(&seen, plait_endpoint_address(link->base.endpoint), sizeof seen) == 0 ? 0 : ESRCH;
}

int shm_read(struct link *base, void *to, uint64_t address, size_t bytes)
{
    const struct shm_link *link = (struct shm_link *)base;
    int error = link->pid == 0 ? EPERM : 0;
    for (size_t done = 0, piece; error == 0 && done < bytes; done += piece) {
        piece = bytes - done;
        error = read_some(link, (char *)to + done, address + done, &piece);
    }
    return error;
}

const char *attach_obstacle(void)
{
    char byte = 0;
    struct iovec own = {&byte, 1};
    if (process_vm_readv(getpid(), &own, 1, &own, 1, 0) != 1)
        return "a seccomp filter or the kernel refuses it";
    FILE *file = fopen("/proc/sys/kernel/yama/ptrace_scope", "re");
    if (file == NULL)
        return NULL;
    int scope = fgetc(file);
    fclose(file);
    return scope == '0' || (scope != '3' && geteuid() == 0) ? NULL
                                                            : "Yama's ptrace_scope refuses it";
}
