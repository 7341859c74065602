/* Giving the same members other dimensions. */
#include "mesh/algebra/factor.h"
#include "mesh/algebra/shape.h"

#include <limits.h>
#include <string.h>

enum { STAR = 0 }; /* a size that is still to be chosen */

static void append(struct shape *shape, const char name[NAME_BYTES], int size, int64_t stride)
{
    memcpy(shape->name[shape->layout.top.dims], name, NAME_BYTES);
    grid_append(&shape->layout.top, size, stride);
}

static void append_from(struct shape *shape, const struct shape *from, int d)
{
    append(shape, from->name[d], from->layout.top.size[d], from->layout.top.stride[d]);
}

static plait_status check_distinct(const struct shape *shape, struct problem *problem)
{
    for (int d = 0; d < shape->layout.top.dims; d++)
        for (int earlier = 0; earlier < d; earlier++)
            if (strcmp(shape->name[d], shape->name[earlier]) == 0)
                return REFUSE(problem, PLAIT_ERR_INVALID,
                              "two dimensions would be named %s; choose another name for one",
                              shape->name[d]);
    return PLAIT_OK;
}

static plait_status check_dims(int dims, struct problem *problem)
{
    if (dims > GRID_MAX_DIMS)
        return REFUSE(problem, PLAIT_ERR_INVALID, "a mesh has at most %d dimensions",
                      GRID_MAX_DIMS);
    return PLAIT_OK;
}

static plait_status read_size(struct text text, int *size, struct problem *problem)
{
    size_t number = STAR;
    if (!text_is(text, "*")) {
        plait_status status = text_read_number(text, &number, problem);
        if (status != PLAIT_OK)
            return status;
        if (number < 1 || number > INT_MAX)
            return REFUSE(problem, PLAIT_ERR_INVALID, "a size is from 1 to %d, or *, not %.*s",
                          INT_MAX, TEXT_SHOWN(text));
    }
    *size = (int)number;
    return PLAIT_OK;
}

static plait_status read_dimension(struct text *rest, struct shape *shape, struct problem *problem)
{
    struct text key, value;
    char name[NAME_BYTES] = "";
    int size;
    plait_status status = text_cut_pair(rest, "dp=2,tp=*", &key, &value, problem);
    if (status == PLAIT_OK)
        status = text_read_name(key, name, problem);
    if (status == PLAIT_OK)
        status = read_size(value, &size, problem);
    if (status == PLAIT_OK)
        status = check_dims(shape->layout.top.dims + 1, problem);
    if (status == PLAIT_OK)
        append(shape, name, size, 1);
    return status;
}

/* Checks that the sizes can multiply to `total`, and gives the stars what is left of it. */
static plait_status settle_sizes(struct grid *grid, int total, struct problem *problem)
{
    int stars = 0;
    int given = 1;
    for (int d = 0; d < grid->dims; d++) {
        if (grid->size[d] == STAR)
            stars++;
        else if (__builtin_mul_overflow(given, grid->size[d], &given))
            return REFUSE(problem, PLAIT_ERR_INVALID,
                          "the product of the sizes overflows, and must be %d", total);
    }
    if (stars == 0 && given != total)
        return REFUSE(problem, PLAIT_ERR_INVALID,
                      "the sizes multiply to %d, not %d; write * for a size to have it fitted",
                      given, total);
    if (total % given != 0)
        return REFUSE(problem, PLAIT_ERR_INVALID,
                      "the given sizes multiply to %d, which does not divide %d", given, total);

    int share[GRID_MAX_DIMS];
    factor_evenly(total / given, stars, share);
    for (int d = 0, next = 0; d < grid->dims; d++)
        if (grid->size[d] == STAR)
            grid->size[d] = share[next++];
    return PLAIT_OK;
}

plait_status shape_create(struct shape *shape, int size, const char *sizes, struct problem *problem)
{
    *shape = (struct shape){0};
    struct grid *grid = &shape->layout.top;
    plait_status status = PLAIT_OK;
    for (struct text rest = text_of(sizes); rest.begin && status == PLAIT_OK;)
        status = read_dimension(&rest, shape, problem);
    if (status == PLAIT_OK)
        status = check_distinct(shape, problem);
    if (status == PLAIT_OK)
        status = settle_sizes(grid, size, problem);
    if (status == PLAIT_OK)
        *grid = grid_dense(grid->dims, grid->size);
    return status;
}

/* Puts the dimensions of `parts`, a shape over the coordinates along `dim`, in its place. */
static void substitute(struct shape *shape, int dim, const struct shape *parts)
{
    const struct shape old = *shape;
    const struct grid *inner = &parts->layout.top;
    shape->layout.top.dims = 0;
    for (int d = 0; d < dim; d++)
        append_from(shape, &old, d);
    for (int d = 0; d < inner->dims; d++)
        append(shape, parts->name[d], inner->size[d],
               (int64_t)inner->stride[d] * old.layout.top.stride[dim]);
    for (int d = dim + 1; d < old.layout.top.dims; d++)
        append_from(shape, &old, d);
}

plait_status shape_split(struct shape *shape, const char *dim, const char *sizes,
                         struct problem *problem)
{
    const struct grid *grid = &shape->layout.top;
    struct shape parts;
    int d;
    plait_status status = shape_choose_one(shape, dim, &d, problem);
    if (status == PLAIT_OK)
        status = shape_create(&parts, grid->size[d], sizes, problem);
    if (status == PLAIT_OK)
        status = check_dims(grid->dims - 1 + parts.layout.top.dims, problem);
    if (status != PLAIT_OK)
        return status;
    substitute(shape, d, &parts);
    return check_distinct(shape, problem);
}

/* Brings the chosen dimensions together, in their order, where the outermost of them stands. */
static int gather(struct shape *shape, const struct choice *choice)
{
    const struct shape old = *shape;
    int first = 0;
    while (first < old.layout.top.dims && !choice_has(choice, first))
        first++;
    shape->layout.top.dims = first;
    for (int i = 0; i < choice->count; i++)
        append_from(shape, &old, choice->dim[i]);
    for (int d = first; d < old.layout.top.dims; d++)
        if (!choice_has(choice, d))
            append_from(shape, &old, d);
    return first;
}

static struct grid run_of(const struct shape *shape, int first, int count)
{
    struct grid run = {0};
    for (int d = first; d < first + count; d++)
        grid_append(&run, shape->layout.top.size[d], shape->layout.top.stride[d]);
    return run;
}

/* Makes adjacent dimensions one. If they have no common step, a dense grid on top gives them one.
 */
static bool merge(struct shape *shape, int first, int count, const char name[NAME_BYTES])
{
    struct grid run = run_of(shape, first, count);
    if (grid_step(&run) == 0) {
        struct grid dense = grid_dense(shape->layout.top.dims, shape->layout.top.size);
        if (!layout_stack(&shape->layout, &dense))
            return false;
        run = run_of(shape, first, count);
    }
    const struct shape old = *shape;
    shape->layout.top.dims = first;
    append(shape, name, grid_size(&run), grid_step(&run));
    for (int d = first + count; d < old.layout.top.dims; d++)
        append_from(shape, &old, d);
    return true;
}

plait_status shape_flatten(struct shape *shape, const char *dims, const char *name,
                           struct problem *problem)
{
    struct choice choice;
    char merged[NAME_BYTES] = "";
    plait_status status = shape_choose(shape, dims, &choice, problem);
    if (status == PLAIT_OK)
        status = text_read_name(text_of(name), merged, problem);
    if (status != PLAIT_OK)
        return status;
    if (!merge(shape, gather(shape, &choice), choice.count, merged))
        return REFUSE(problem, PLAIT_ERR_NOMEM, "out of memory");
    return check_distinct(shape, problem);
}

plait_status shape_rename(struct shape *shape, const char *names, struct problem *problem)
{
    const struct shape old = *shape;
    struct choice renamed = {0};
    for (struct text rest = text_of(names); rest.begin;) {
        struct text from, to;
        plait_status status = text_cut_pair(&rest, "host=dp,gpu=tp", &from, &to, problem);
        if (status == PLAIT_OK)
            status = shape_pick(&old, from, &renamed, problem);
        if (status == PLAIT_OK)
            status = text_read_name(to, shape->name[renamed.dim[renamed.count - 1]], problem);
        if (status != PLAIT_OK)
            return status;
    }
    return check_distinct(shape, problem);
}
