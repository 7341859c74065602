/* Strided memory, read and written as if it were one run of bytes. */
#ifndef PLAIT_CORE_REGION_H
#define PLAIT_CORE_REGION_H

#include <plait/layer.h>

/* Checks a caller's region and copies it in its simplest form, with no dimensions if it is
 * contiguous. */
plait_status region_read(const plait_worker *worker, const plait_region *given,
                         plait_region *region, size_t *bytes);

void region_gather(const plait_region *region, size_t offset, void *to, size_t bytes);
void region_scatter(const plait_region *region, size_t offset, const void *from, size_t bytes);

#endif
