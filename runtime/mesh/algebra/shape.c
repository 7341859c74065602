/* Questions about a shape. */
#include "mesh/algebra/shape.h"

#include <stdio.h>

struct shape shape_copy(const struct shape *shape)
{
    layout_retain(&shape->layout);
    return *shape;
}

void shape_release(const struct shape *shape)
{
    layout_release(&shape->layout);
}

int shape_size(const struct shape *shape)
{
    return grid_size(&shape->layout.top);
}

struct shape_words shape_describe(const struct shape *shape)
{
    const struct grid *grid = &shape->layout.top;
    struct shape_words words = {"(one point)"};
    size_t used = 0;
    for (int d = 0; d < grid->dims; d++)
        used += (size_t)snprintf(words.text + used, sizeof words.text - used, "%s%s=%d",
                                 d ? "," : "", shape->name[d], grid->size[d]);
    return words;
}

bool choice_has(const struct choice *choice, int dim)
{
    for (int i = 0; i < choice->count; i++)
        if (choice->dim[i] == dim)
            return true;
    return false;
}

plait_status shape_pick(const struct shape *shape, struct text name, struct choice *choice,
                        struct problem *problem)
{
    if (name.length == 0)
        return REFUSE(problem, PLAIT_ERR_INVALID, "the name of a dimension is missing");
    for (int d = 0; d < shape->layout.top.dims; d++) {
        if (!text_is(name, shape->name[d]))
            continue;
        if (choice_has(choice, d))
            return REFUSE(problem, PLAIT_ERR_INVALID, "%s is named twice", shape->name[d]);
        choice->dim[choice->count++] = d;
        return PLAIT_OK;
    }
    return REFUSE(problem, PLAIT_ERR_NOT_FOUND, "it has no dimension \"%.*s\"", TEXT_SHOWN(name));
}

plait_status shape_choose(const struct shape *shape, const char *dims, struct choice *choice,
                          struct problem *problem)
{
    *choice = (struct choice){0};
    if (!dims) {
        for (int d = 0; d < shape->layout.top.dims; d++)
            choice->dim[choice->count++] = d;
        return PLAIT_OK;
    }
    plait_status status = PLAIT_OK;
    for (struct text rest = text_of(dims); rest.begin && status == PLAIT_OK;)
        status = shape_pick(shape, text_cut(&rest, ','), choice, problem);
    return status;
}

plait_status shape_choose_one(const struct shape *shape, const char *name, int *dim,
                              struct problem *problem)
{
    struct choice choice;
    plait_status status = shape_choose(shape, name, &choice, problem);
    if (status != PLAIT_OK)
        return status;
    if (choice.count != 1)
        return REFUSE(problem, PLAIT_ERR_INVALID,
                      "this takes one dimension, not %d; flatten them first", choice.count);
    *dim = choice.dim[0];
    return PLAIT_OK;
}

struct layout shape_along(const struct shape *shape, const struct choice *choice, int index,
                          int *place)
{
    const struct grid *grid = &shape->layout.top;
    int coordinates[GRID_MAX_DIMS];
    grid_coordinates(grid, index, coordinates);

    struct layout along = {.top.offset = grid_rank(grid, index), .below = shape->layout.below};
    *place = 0;
    for (int i = 0; i < choice->count; i++) {
        int d = choice->dim[i];
        grid_append(&along.top, grid->size[d], grid->stride[d]);
        along.top.offset -= coordinates[d] * grid->stride[d];
        *place = *place * grid->size[d] + coordinates[d];
    }
    return along;
}

int shape_neighbor(const struct shape *shape, int index, int dim, int displacement, bool periodic)
{
    const struct grid *grid = &shape->layout.top;
    int coordinates[GRID_MAX_DIMS];
    grid_coordinates(grid, index, coordinates);

    int size = grid->size[dim];
    int64_t moved = (int64_t)coordinates[dim] + displacement;
    if (!periodic && (moved < 0 || moved >= size))
        return NOWHERE;
    coordinates[dim] = (int)((moved % size + size) % size);
    return grid_index(grid, coordinates);
}
