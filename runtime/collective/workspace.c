#include "collective/workspace.h"
#include "group/group.h"

enum { SMALLEST_BLOCK = 4 << 10, WORTH_KEEPING = 8 << 20 };

/* A few sizes serve all, so that a vector that grows does not allocate at every call. */
static size_t block_bytes(size_t needed)
{
    size_t bytes = SMALLEST_BLOCK;
    while (bytes < needed && bytes < WORTH_KEEPING)
        bytes *= 2;
    return bytes > needed ? bytes : needed;
}

/* NULL if none is large enough. */
static struct workspace *smallest_spare(struct engine *engine, size_t at_least)
{
    struct workspace *best = NULL;
    for (size_t i = 0; i < SPARE_WORKSPACES; i++) {
        struct workspace *spare = &engine->spare_workspaces[i];
        if (spare->bytes >= at_least && (best == NULL || spare->bytes < best->bytes))
            best = spare;
    }
    return best;
}

static void swap(struct workspace *a, struct workspace *b)
{
    struct workspace was_a = *a;
    *a = *b;
    *b = was_a;
}

bool workspace_reserve(plait_group *group, struct workspace *workspace, size_t bytes)
{
    plait_world *world = group->world;
    if (workspace->bytes >= bytes)
        return true;
    workspace_return(world, workspace);
    struct workspace *spare = smallest_spare(&world->engine, bytes);
    if (spare != NULL) {
        swap(workspace, spare);
        return true;
    }
    void *memory;
    if (plait_worker_alloc(world->worker, block_bytes(bytes), &memory) != PLAIT_OK) {
        collective_fail(group, PLAIT_ERR_NOMEM, "%s", plait_last_error());
        return false;
    }
    *workspace = (struct workspace){memory, block_bytes(bytes)};
    return true;
}

void workspace_return(plait_world *world, struct workspace *workspace)
{
    if (workspace->memory == NULL)
        return;
    struct workspace *least = smallest_spare(&world->engine, 0);
    if (least->bytes < workspace->bytes && workspace->bytes <= WORTH_KEEPING)
        swap(workspace, least);
    plait_worker_free(world->worker, workspace->memory);
    *workspace = (struct workspace){0};
}
