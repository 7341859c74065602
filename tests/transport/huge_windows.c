/* A write and a read above 4 GiB arrive whole, by each path, and take no memory to speak of. */
#include "windows.h"

#include <sys/mman.h>

#define STRETCH (64 * MIB)
#define BYTES (4 * GIB + 2 * STRETCH)
#define MARK (64 * KIB)

/* All stretches share their pages, but for a mark at the end of each. */
static char *map_stretches(void)
{
    char *base = mmap(NULL, BYTES, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    int fd = memfd_create("stretch", 0);
    CHECK(base != MAP_FAILED && fd >= 0 && ftruncate(fd, STRETCH) == 0);
    for (size_t at = 0; at < BYTES; at += STRETCH)
        CHECK(mmap(base + at, STRETCH - MARK, PROT_READ | PROT_WRITE,
                   MAP_SHARED | MAP_FIXED | MAP_POPULATE, fd, 0) != MAP_FAILED);
    close(fd);
    return base;
}

static void fill_stretches(char *base, uint64_t seed)
{
    fill(base, STRETCH - MARK, seed);
    for (size_t end = STRETCH; end <= BYTES; end += STRETCH)
        fill(base + end - MARK, MARK, seed + end / STRETCH);
}

static void check_stretches(const char *base, uint64_t seed)
{
    CHECK_FILLED(base, STRETCH - MARK, seed);
    for (size_t end = STRETCH; end <= BYTES; end += STRETCH)
        CHECK_FILLED(base + end - MARK, MARK, seed + end / STRETCH);
}

static void written_and_read_back(side *self)
{
    char *data = map_stretches();
    plait_window window = self->rank == 0 ? share(self, data, BYTES, BOTH_WAYS) : obtain(self);
    if (self->rank == 1) {
        fill_stretches(data, 1);
        CHECK_OK(plait_window_write(self->peer, &window, 0, data, BYTES, NULL));
        fill_stretches(data, 1000);
        CHECK_OK(plait_window_read(self->peer, &window, 0, data, BYTES, NULL));
    }
    meet(self);
    if (self->rank == 0)
        CHECK_OK(plait_window_drop(self->worker, &window, NULL));
    check_stretches(data, 1);
    CHECK(procfs_number("/proc/self/status", "RssAnon") * KIB < 256 * MIB);
}

int main(int argc, char **argv)
{
    static const test_case cases[] = {
        PAIRED(written_and_read_back),
        PAIRED_WITH(written_and_read_back, "cma=off"),
    };
    return run_cases(cases, COUNT(cases), argc, argv);
}
