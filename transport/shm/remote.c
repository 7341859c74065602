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

static int read_process(pid_t pid, void *to, uint64_t address, size_t bytes)
{
    /* One call may move less than it was asked to. */
    for (size_t done = 0; done < bytes;) {
        struct iovec local = {(char *)to + done, bytes - done};
        /* NOLINTNEXTLINE(performance-no-int-to-ptr): an address in another process */
        struct iovec remote = {(void *)(uintptr_t)(address + done), bytes - done};
        ssize_t moved = process_vm_readv(pid, &local, 1, &remote, 1, 0);
        if (moved <= 0)
            return moved < 0 ? errno : EFAULT;
        done += (size_t)moved;
    }
    return 0;
}

/* Proves the path, and that the pid means the same process here, by reading what we already know.
 */
static int check_identity(struct shm_link *link)
{
    plait_address seen;
    if (link->pid == 0)
        return EPERM;
    int error = read_process(link->pid, &seen, link->identity_address, sizeof seen);
    if (error == 0 && memcmp(&seen, plait_endpoint_address(link->base.endpoint), sizeof seen) != 0)
        error = ESRCH;
    link->identity_checked = error == 0;
    return error;
}

int shm_read(struct link *base, void *to, uint64_t address, size_t bytes)
{
    struct shm_link *link = (struct shm_link *)base;
    int error = link->identity_checked ? 0 : check_identity(link);
    return error != 0 ? error : read_process(link->pid, to, address, bytes);
}

const char *attach_obstacle(void)
{
    char byte = 0;
    if (read_process(getpid(), &byte, (uintptr_t)&byte, 1) != 0)
        return "a seccomp filter or the kernel refuses it";
    FILE *file = fopen("/proc/sys/kernel/yama/ptrace_scope", "re");
    if (file == NULL)
        return NULL;
    int scope = fgetc(file);
    fclose(file);
    return scope == '0' || (scope != '3' && geteuid() == 0) ? NULL
                                                            : "Yama's ptrace_scope refuses it";
}
