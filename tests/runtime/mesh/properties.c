/* Random chains of operations give the same members as a list of ranks does. */
#include "mesh/algebra/factor.h"
#include "mesh/algebra/shape.h"
#include "model.h"
#include "support/unit.h"

#include <stdio.h>
#include <string.h>

static int below(prng *random, int bound)
{
    return (int)prng_below(random, (uint64_t)bound);
}

static void compare_members(const struct shape *shape, const struct model *model, int ranks)
{
    assert_int_equal(shape->layout.top.dims, model->dims);
    for (int d = 0; d < model->dims; d++) {
        char name[NAME_BYTES];
        snprintf(name, sizeof name, "d%d", model->label[d]);
        assert_string_equal(shape->name[d], name);
        assert_int_equal(shape->layout.top.size[d], model->size[d]);
    }
    for (int i = 0; i < model->count; i++)
        assert_int_equal(layout_rank(&shape->layout, i), model->rank[i]);
    for (int rank = -1; rank <= ranks; rank++)
        assert_int_equal(layout_find(&shape->layout, rank), model_find(model, rank));
}

static void compare_groups(const struct shape *shape, const struct model *model, prng *random)
{
    struct pick pick = model_pick(model, random);
    struct choice choice;
    struct problem problem;
    assert_int_equal(shape_choose(shape, pick.text, &choice, &problem), PLAIT_OK);

    int index = below(random, model->count);
    int ranks[MODEL_RANKS], place;
    int count = model_along(model, &pick, index, ranks);
    struct layout along = shape_along(shape, &choice, index, &place);
    assert_int_equal(grid_size(&along.top), count);
    assert_int_equal(ranks[place], model->rank[index]);
    for (int i = 0; i < count; i++)
        assert_int_equal(layout_rank(&along, i), ranks[i]);

    struct grid fitted;
    if (!grid_fit(ranks, count, &fitted)) {
        assert_non_null(along.below);
        return;
    }
    assert_int_equal(grid_size(&fitted), count);
    for (int i = 0; i < count; i++)
        assert_int_equal(grid_rank(&fitted, i), ranks[i]);
}

static void compare_neighbors(const struct shape *shape, const struct model *model, prng *random)
{
    int index = below(random, model->count);
    int dim = below(random, model->dims);
    int displacement = below(random, 4 * model->size[dim]) - 2 * model->size[dim];
    for (int periodic = 0; periodic < 2; periodic++)
        assert_int_equal(shape_neighbor(shape, index, dim, displacement, periodic),
                         model_neighbor(model, index, dim, displacement, periodic));
}

/* Over any placement, tiling keeps the same members. */
static plait_status tile(struct shape *shape, struct model *model, prng *random,
                         struct problem *problem)
{
    int host[MODEL_RANKS];
    int style = below(random, 3);
    int n = 1 + below(random, 8);
    for (int i = 0; i < model->count; i++)
        host[i] = style == 0 ? model->rank[i] / n : style == 1 ? i % n : below(random, n);
    plait_status status = shape_tile(shape, host, problem);

    struct model left = *model;
    for (int i = 0; i < model->count; i++) {
        model->rank[i] = layout_rank(&shape->layout, i);
        int was = model_find(&left, model->rank[i]);
        assert_true(was >= 0);
        left.rank[was] = -1;
    }
    return status;
}

static void change(struct shape *shape, struct model *model, prng *random)
{
    struct operation op = model_change(model, random);
    struct problem problem;
    plait_status status = op.kind == SLICE     ? shape_slice(shape, op.first, &problem)
                          : op.kind == SPLIT   ? shape_split(shape, op.first, op.second, &problem)
                          : op.kind == FLATTEN ? shape_flatten(shape, op.first, op.second, &problem)
                          : op.kind == RENAME  ? shape_rename(shape, op.first, &problem)
                                               : tile(shape, model, random, &problem);
    if (status != PLAIT_OK)
        fail_msg("operation %d (\"%s\", \"%s\"): %s", op.kind, op.first, op.second, problem.text);
}

static void chains_match_the_model(void **state)
{
    (void)state;
    static const int sizes[] = {1, 7, 12, 16, 36, 60, 64, 90, 144, 210, 720};
    prng random = prng_seeded(1);
    for (int chain = 0; chain < 700; chain++) {
        int ranks = sizes[below(&random, sizeof sizes / sizeof *sizes)];
        struct model model;
        struct shape shape;
        char text[MODEL_TEXT];
        model_create(&model, ranks, &random, text);
        assert_int_equal(shape_create(&shape, ranks, text, &(struct problem){0}), PLAIT_OK);

        for (int step = 0; step < 10; step++) {
            struct shape parent = shape;
            struct model parent_model = model;
            shape = shape_copy(&parent);
            change(&shape, &model, &random);
            compare_members(&parent, &parent_model, 0);
            shape_release(&parent);
            compare_members(&shape, &model, ranks);
            if (model.dims > 0) {
                compare_groups(&shape, &model, &random);
                compare_neighbors(&shape, &model, &random);
            }
        }
        shape_release(&shape);
    }
}

static int neighbors_apart(const struct model *model, const int *host)
{
    int apart = 0;
    for (int d = model->dims - 1, gap = 1; d >= 0; gap *= model->size[d--])
        for (int i = 0; i < model->count; i++)
            apart += model_coordinate(model, i, d) > 0 && host[i] != host[i - gap];
    return apart;
}

/* Tries every block, taking its sides from the coordinates of its far corner. */
static int fewest_apart(const struct model *model, int volume)
{
    int fewest = INT32_MAX;
    for (int corner = 0; corner < model->count; corner++) {
        int members = 1, apart = 0;
        for (int d = 0; d < model->dims; d++) {
            int side = model_coordinate(model, corner, d) + 1;
            members *= model->size[d] % side == 0 ? side : 0;
            apart += (model->size[d] / side - 1) * (model->count / model->size[d]);
        }
        if (members == volume && apart < fewest)
            fewest = apart;
    }
    return fewest;
}

static int bounding_volume(const struct model *model, const int *host, int which)
{
    int volume = 1;
    for (int d = 0; d < model->dims; d++) {
        int low = model->size[d], high = 0;
        for (int i = 0; i < model->count; i++) {
            int c = model_coordinate(model, i, d);
            low = host[i] == which && c < low ? c : low;
            high = host[i] == which && c > high ? c : high;
        }
        volume *= high - low + 1;
    }
    return volume;
}

/* In runs, round robin, or at random. */
static void place_evenly(int *host, int count, int hosts, prng *random)
{
    int style = below(random, 3);
    for (int i = 0; i < count; i++) {
        int other = style == 2 ? below(random, i + 1) : i;
        host[i] = other < i ? host[other] : 0;
        host[other] = style == 0 ? i / (count / hosts) : i % hosts;
    }
}

static void hosts_hold_the_best_blocks(void **state)
{
    (void)state;
    prng random = prng_seeded(2);
    for (int round = 0; round < 1000; round++) {
        int hosts = 1 + below(&random, 16);
        int each = 1 + below(&random, 36);
        int before[MODEL_RANKS], after[MODEL_RANKS];
        struct model model;
        struct shape shape;
        struct problem problem;
        char text[MODEL_TEXT];
        model_create(&model, hosts * each, &random, text);
        place_evenly(before, model.count, hosts, &random);
        assert_int_equal(shape_create(&shape, model.count, text, &problem), PLAIT_OK);
        assert_int_equal(shape_tile(&shape, before, &problem), PLAIT_OK);

        for (int i = 0; i < model.count; i++)
            after[i] = before[layout_rank(&shape.layout, i)];
        assert_int_equal(bounding_volume(&model, after, below(&random, hosts)), each);
        assert_int_equal(neighbors_apart(&model, after), fewest_apart(&model, each));
        shape_release(&shape);
    }
}

static void stars_are_as_even_as_can_be(void **state)
{
    (void)state;
    for (int volume = 1; volume <= 600; volume++) {
        int best[3] = {0};
        for (int a = volume; a >= 1; a--)
            for (int b = a; volume % a == 0 && b >= 1; b--)
                if (volume / a % b == 0 && volume / a / b <= b)
                    memcpy(best, (int[]){a, b, volume / a / b}, sizeof best);
        int side[3];
        factor_evenly(volume, 3, side);
        assert_memory_equal(side, best, sizeof best);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(chains_match_the_model),
        cmocka_unit_test(hosts_hold_the_best_blocks),
        cmocka_unit_test(stars_are_as_even_as_can_be),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
