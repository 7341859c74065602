/* What the programs in this folder share. */
#ifndef TESTS_RUNTIME_WORLD_MEET_H
#define TESTS_RUNTIME_WORLD_MEET_H

#include "support/check.h"

#include <plait/plait.h>

/* Shows that the world works: every rank hears from every other. */
static inline void meet(plait_world *world)
{
    plait_group *all = plait_world_group(world);
    int32_t size = plait_size(all), mine = plait_rank(all) + 1, sum = 0;
    CHECK_OK(plait_allreduce(all, &mine, &sum, 1, PLAIT_INT32, PLAIT_SUM, NULL));
    CHECK_EQUAL(sum, size * (size + 1) / 2);
}

static inline plait_world *join(void)
{
    plait_world *world;
    CHECK_OK(plait_init(NULL, &world));
    meet(world);
    return world;
}

static inline void leave(plait_world *world)
{
    meet(world);
    CHECK_OK(plait_finalize(world, NULL));
}

#endif
