#include "memory/segment.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

bool segment_grow(int fd, size_t bytes)
{
    /* Left to the kernel, this check comes with a SIGXFSZ. */
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && bytes > limit.rlim_cur) {
        errno = EFBIG;
        return false;
    }
    return ftruncate(fd, (off_t)bytes) == 0;
}

int segment_create(const char *name, size_t bytes)
{
    int fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd < 0 || (segment_grow(fd, bytes) && fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK) == 0))
        return fd;
    int error = errno;
    close(fd);
    errno = error;
    return -1;
}

size_t segment_size(int fd)
{
    struct stat file;
    int seals = fcntl(fd, F_GET_SEALS);
    bool sealed = seals >= 0 && (seals & F_SEAL_SHRINK) != 0;
    return sealed && fstat(fd, &file) == 0 ? (size_t)file.st_size : 0;
}

void *segment_map(int fd, size_t bytes)
{
    if (segment_size(fd) < bytes) {
        errno = EPROTO;
        return NULL;
    }
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (memory == MAP_FAILED)
        return NULL;
    madvise(memory, bytes, MADV_DONTFORK);
    return memory;
}

const char *explain_errno(int error)
{
    switch (error) {
    case EMFILE:
        return "too many open files; each peer on this machine takes 3, so raise `ulimit -n`";
    case EFBIG:
        return "shared memory counts against the file size limit; raise `ulimit -f`";
    default:
        return strerror(error);
    }
}
