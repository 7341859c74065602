/* A transfer above 4 GiB arrives whole, by each path. */
#include "harness/harness.h"

#include <sys/mman.h>

#define BYTES (4 * GIB + 64 * MIB + 24)

typedef enum path { PRIVATE, SHARED, STRIDED } path;
static path chosen;

static void *allocate(side *self)
{
    void *data;
    if (chosen == SHARED) {
        CHECK_OK(plait_worker_alloc(self->worker, BYTES, &data));
        return data;
    }
    data = mmap(NULL, BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(data != MAP_FAILED);
    madvise(data, BYTES, MADV_HUGEPAGE);
    return data;
}

static void transfer(side *self)
{
    char *data = allocate(self);
    plait_envelope envelope;
    plait_region region = {.size = sizeof region, .base = data, .block = BYTES};
    if (chosen == STRIDED) /* the second half first, on both sides */
        region = (plait_region){.size = sizeof region,
                                .base = data + BYTES / 2,
                                .block = BYTES / 2,
                                .dims = 1,
                                .count = {2},
                                .stride = {-(ptrdiff_t)(BYTES / 2)}};
    if (self->rank == 0) {
        fill(data, BYTES, 1);
        CHECK_OK(plait_tag_send_region(self->peer, &region, TAG(1), NULL));
        return;
    }
    CHECK_OK(plait_tag_recv_region(self->worker, self->peer, &region, TAG(1), &envelope, NULL));
    CHECK_EQUAL(envelope.bytes, BYTES);
    CHECK_FILLED(data, BYTES, 1);
}

static void by_cross_memory_attach(void)
{
    run_pair(transfer, "cma=on");
}

static void by_copying(void)
{
    run_pair(transfer, "cma=off");
}

static void between_shared_heaps(void)
{
    chosen = SHARED;
    run_pair(transfer, NULL);
}

static void as_a_region(void)
{
    chosen = STRIDED;
    run_pair(transfer, NULL);
}

static size_t memory_available(void)
{
    size_t available = procfs_number("/proc/meminfo", "MemAvailable") * KIB;
    char text[32] = "";
    FILE *cgroup = fopen("/sys/fs/cgroup/memory.max", "r");
    if (!cgroup)
        return available;
    size_t limit = fgets(text, sizeof text, cgroup) ? strtoull(text, NULL, 10) : 0;
    fclose(cgroup);
    return limit && limit < available ? limit : available;
}

int main(int argc, char **argv)
{
    static const test_case cases[] = {
        ALONE(by_cross_memory_attach),
        ALONE(by_copying),
        ALONE(between_shared_heaps),
        ALONE(as_a_region),
    };
    if (memory_available() < 2 * BYTES + GIB)
        check_skip("this needs 10 GiB of free memory");
    return run_cases(cases, COUNT(cases), argc, argv);
}
