/* Reads lines: a number of ranks, a shape, and then operations, each a letter and its argument.
 * Whatever comes of them must still lead from each index to a rank of its own and back. */
#include "fuzz.h"
#include "mesh/algebra/shape.h"

#include <limits.h>
#include <stdlib.h>

static void require_index(const struct shape *shape, int ranks, int index)
{
    int rank = layout_rank(&shape->layout, index);
    REQUIRE(rank >= 0 && rank < ranks);
    REQUIRE(layout_find(&shape->layout, rank) == index);
}

static void require_sound(const struct shape *shape, int ranks)
{
    int size = shape_size(shape);
    REQUIRE(size >= 1 && size <= ranks);
    require_index(shape, ranks, 0);
    require_index(shape, ranks, size / 3);
    require_index(shape, ranks, size - 1);
    if (shape->layout.top.dims == 0)
        return;
    struct shape again;
    struct problem problem;
    struct shape_words words = shape_describe(shape);
    REQUIRE(shape_create(&again, size, words.text, &problem) == PLAIT_OK);
    REQUIRE(again.layout.top.dims == shape->layout.top.dims);
    shape_release(&again);
}

/* Splitting and flattening take their second argument from the next line. */
static plait_status apply(struct shape *shape, const char *line, struct input *input,
                          struct problem *problem)
{
    if (line[0] == '[')
        return shape_slice(shape, line + 1, problem);
    if (line[0] == '=')
        return shape_rename(shape, line + 1, problem);
    if (line[0] != '/' && line[0] != '*')
        return shape_choose(shape, line, &(struct choice){0}, problem);
    char *second = take_line(input);
    plait_status status = line[0] == '/' ? shape_split(shape, line + 1, second, problem)
                                         : shape_flatten(shape, line + 1, second, problem);
    free(second);
    return status;
}

static void operate(struct shape *shape, int ranks, struct input *input)
{
    struct problem problem = {""};
    for (plait_status status = PLAIT_OK; status == PLAIT_OK;) {
        require_sound(shape, ranks);
        if (input->left == 0)
            return;
        char *line = take_line(input);
        status = apply(shape, line, input, &problem);
        free(line);
    }
    REQUIRE(problem.text[0] != '\0');
}

void fuzz_mesh(struct input *input)
{
    char *count = take_line(input), *sizes = take_line(input);
    int ranks = (int)(strtoul(count, NULL, 10) & INT_MAX);
    struct shape shape;
    struct problem problem = {""};
    if (ranks > 0 && shape_create(&shape, ranks, sizes, &problem) == PLAIT_OK) {
        operate(&shape, ranks, input);
        shape_release(&shape);
    } else {
        REQUIRE(ranks == 0 || problem.text[0] != '\0');
    }
    free(sizes);
    free(count);
}
