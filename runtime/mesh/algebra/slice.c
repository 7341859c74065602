/* Selecting some of a shape's members. */
#include "mesh/algebra/shape.h"

#include <string.h>

/* What a selection takes of one dimension. */
struct range {
    int begin;
    int count;
    int step;
    bool removed;
};

static plait_status read_index(struct text text, const char *name, int size, struct range *range,
                               struct problem *problem)
{
    size_t index;
    plait_status status = text_read_number(text, &index, problem);
    if (status != PLAIT_OK)
        return status;
    if (index >= (size_t)size)
        return REFUSE(problem, PLAIT_ERR_RANGE, "%zu is outside %s, which runs from 0 to %d", index,
                      name, size - 1);
    *range = (struct range){.begin = (int)index, .count = 1, .step = 1, .removed = true};
    return PLAIT_OK;
}

/* Reads begin:end:step, leaving the parts that are omitted as they are. */
static plait_status read_parts(struct text text, size_t part[3], struct problem *problem)
{
    struct text rest = text;
    for (int i = 0; i < 3 && rest.begin; i++) {
        struct text number = text_cut(&rest, ':');
        plait_status status =
            number.length ? text_read_number(number, &part[i], problem) : PLAIT_OK;
        if (status != PLAIT_OK)
            return status;
    }
    if (rest.begin)
        return REFUSE(problem, PLAIT_ERR_INVALID, "\"%.*s\" has more parts than begin:end:step",
                      TEXT_SHOWN(text));
    return PLAIT_OK;
}

static plait_status read_range(struct text text, const char *name, int size, struct range *range,
                               struct problem *problem)
{
    size_t part[3] = {0, (size_t)size, 1};
    plait_status status = read_parts(text, part, problem);
    if (status != PLAIT_OK)
        return status;
    size_t begin = part[0];
    size_t end = part[1] < (size_t)size ? part[1] : (size_t)size;
    size_t step = part[2] < (size_t)size ? part[2] : (size_t)size;
    if (step == 0)
        return REFUSE(problem, PLAIT_ERR_INVALID, "the step along %s is 0; use 1 or more", name);
    if (begin >= end)
        return REFUSE(problem, PLAIT_ERR_RANGE,
                      "%.*s takes nothing of %s, which runs from 0 to %d; the end is exclusive",
                      TEXT_SHOWN(text), name, size - 1);
    *range = (struct range){
        .begin = (int)begin, .count = (int)((end - begin - 1) / step + 1), .step = (int)step};
    return PLAIT_OK;
}

static plait_status read_entry(const struct shape *shape, struct text *rest, struct choice *seen,
                               struct range *ranges, struct problem *problem)
{
    struct text key, value;
    plait_status status = text_cut_pair(rest, "dp=1,tp=0:4", &key, &value, problem);
    if (status == PLAIT_OK)
        status = shape_pick(shape, key, seen, problem);
    if (status != PLAIT_OK)
        return status;
    int d = seen->dim[seen->count - 1];
    int size = shape->layout.top.size[d];
    if (memchr(value.begin, ':', value.length))
        return read_range(value, shape->name[d], size, &ranges[d], problem);
    return read_index(value, shape->name[d], size, &ranges[d], problem);
}

static void take(struct shape *shape, const struct range *ranges)
{
    const struct grid whole = shape->layout.top;
    struct grid *part = &shape->layout.top;
    part->dims = 0;
    for (int d = 0; d < whole.dims; d++) {
        part->offset += ranges[d].begin * whole.stride[d];
        if (ranges[d].removed)
            continue;
        memmove(shape->name[part->dims], shape->name[d], NAME_BYTES);
        grid_append(part, ranges[d].count, (int64_t)ranges[d].step * whole.stride[d]);
    }
}

plait_status shape_slice(struct shape *shape, const char *selection, struct problem *problem)
{
    struct range ranges[GRID_MAX_DIMS];
    for (int d = 0; d < GRID_MAX_DIMS; d++)
        ranges[d] = (struct range){.count = shape->layout.top.size[d], .step = 1};

    struct text rest = text_of(selection);
    if (rest.length == 0)
        return PLAIT_OK;
    for (struct choice seen = {0}; rest.begin;) {
        plait_status status = read_entry(shape, &rest, &seen, ranges, problem);
        if (status != PLAIT_OK)
            return status;
    }
    take(shape, ranges);
    return PLAIT_OK;
}
