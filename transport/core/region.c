#include "core/region.h"
#include "base/compiler.h"

/* Whether both the bytes in the region and the addresses that it spans can be counted. */
static bool measure(const plait_region *region, size_t *bytes)
{
    size_t span = region->block;
    *bytes = region->block;
    for (size_t d = 0; d < region->dims; d++) {
        if (region->count[d] == 0) {
            *bytes = 0;
            return true;
        }
    }
    for (size_t d = 0; d < region->dims; d++) {
        size_t step =
            region->stride[d] < 0 ? -(size_t)region->stride[d] : (size_t)region->stride[d];
        size_t reach;
        if (__builtin_mul_overflow(*bytes, region->count[d], bytes) ||
            __builtin_mul_overflow(step, region->count[d] - 1, &reach) ||
            __builtin_add_overflow(span, reach, &span))
            return false;
    }
    return *bytes <= PTRDIFF_MAX && span <= PTRDIFF_MAX;
}

/* Drops dimensions of length 1, and grows the block over those that leave no gap. */
static void simplify(plait_region *region)
{
    size_t kept = 0;
    for (size_t d = 0; d < region->dims; d++) {
        if (region->count[d] == 1)
            continue;
        if (kept == 0 && region->stride[d] == (ptrdiff_t)region->block) {
            region->block *= region->count[d];
        } else {
            region->count[kept] = region->count[d];
            region->stride[kept++] = region->stride[d];
        }
    }
    region->dims = kept;
}

plait_status region_read(const plait_worker *worker, const plait_region *given,
                         plait_region *region, size_t *bytes)
{
    plait_status status = plait_struct_read(worker, "plait_region", given, region, sizeof *region);
    if (status != PLAIT_OK)
        return status;
    if (region->dims > PLAIT_REGION_DIMS)
        return plait_fail(worker, PLAIT_ERR_INVALID,
                          "the region has %zu dimensions; the most is %d", region->dims,
                          PLAIT_REGION_DIMS);
    if (!measure(region, bytes))
        return plait_fail(worker, PLAIT_ERR_INVALID,
                          "the region's size overflows; check its block, counts and strides");
    if (*bytes == 0)
        region->dims = 0;
    simplify(region);
    return PLAIT_OK;
}

static char *block_address(const plait_region *region, size_t index)
{
    char *address = region->base;
    for (size_t d = 0; d < region->dims; d++) {
        address += (ptrdiff_t)(index % region->count[d]) * region->stride[d];
        index /= region->count[d];
    }
    return address;
}

static ALWAYS_INLINE void copy_each(char *to, ptrdiff_t to_step, const char *from,
                                    ptrdiff_t from_step, size_t block, size_t count)
{
    for (ptrdiff_t i = 0; i < (ptrdiff_t)count; i++)
        memcpy(to + i * to_step, from + i * from_step, block);
}

/* A halo's blocks are usually single numbers, for which a constant size removes the call. */
static void copy_blocks(char *to, ptrdiff_t to_step, const char *from, ptrdiff_t from_step,
                        size_t block, size_t count)
{
    if (block == 4)
        copy_each(to, to_step, from, from_step, 4, count);
    else if (block == 8)
        copy_each(to, to_step, from, from_step, 8, count);
    else if (block == 16)
        copy_each(to, to_step, from, from_step, 16, count);
    else
        copy_each(to, to_step, from, from_step, block, count);
}

static void transfer(const plait_region *region, size_t offset, char *packed, size_t bytes,
                     bool gather)
{
    while (bytes > 0) {
        size_t index = offset / region->block;
        size_t within = offset % region->block;
        size_t block = min_size(region->block - within, bytes);
        size_t count = 1;
        if (block == region->block)
            count = min_size(bytes / block, region->count[0] - index % region->count[0]);
        char *strided = block_address(region, index) + within;
        if (gather)
            copy_blocks(packed, (ptrdiff_t)block, strided, region->stride[0], block, count);
        else
            copy_blocks(strided, region->stride[0], packed, (ptrdiff_t)block, block, count);
        packed += block * count;
        offset += block * count;
        bytes -= block * count;
    }
}

void region_gather(const plait_region *region, size_t offset, void *to, size_t bytes)
{
    transfer(region, offset, to, bytes, true);
}

void region_scatter(const plait_region *region, size_t offset, const void *from, size_t bytes)
{
    transfer(region, offset, (char *)from, bytes, false);
}
