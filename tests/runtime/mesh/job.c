/* Meshes of real ranks. Run as 8, on any number of hosts. */
#include "model.h"
#include "support/check.h"

#include <plait/plait.h>

#include <limits.h>

enum { RANKS = 8 };

static plait_mesh *mesh_of(plait_group *group, const char *shape)
{
    plait_mesh *mesh;
    CHECK_OK(plait_mesh_create(group, shape, &mesh));
    return mesh;
}

/* Frees the mesh that it slices. */
static plait_mesh *sliced(plait_mesh *mesh, const char *selection)
{
    plait_mesh *slice;
    CHECK_OK(plait_mesh_slice(mesh, selection, &slice));
    plait_mesh_free(mesh);
    return slice;
}

static plait_group *group_of(plait_group *parent, const int *ranks, int count)
{
    plait_group *group;
    CHECK_OK(plait_group_create(parent, ranks, count, &group));
    return group;
}

static void compare_members(const plait_mesh *mesh, const struct model *model, int me)
{
    CHECK_EQUAL(plait_mesh_size(mesh), model->count);
    CHECK_EQUAL(plait_mesh_dims(mesh), model->dims);
    for (int d = 0; d < model->dims; d++) {
        int size;
        CHECK_EQUAL(strtol(plait_mesh_dim_name(mesh, d) + 1, NULL, 10), model->label[d]);
        CHECK_OK(plait_mesh_size_along(mesh, plait_mesh_dim_name(mesh, d), &size));
        CHECK_EQUAL(size, model->size[d]);
    }
    for (int i = 0; i < model->count; i++) {
        int coordinates[PLAIT_MESH_MAX_DIMS], index;
        CHECK_EQUAL(plait_mesh_parent_rank(mesh, i), model->rank[i]);
        CHECK_OK(plait_mesh_coordinates(mesh, i, coordinates));
        for (int d = 0; d < model->dims; d++)
            CHECK_EQUAL(coordinates[d], model_coordinate(model, i, d));
        CHECK_OK(plait_mesh_index_at(mesh, coordinates, &index));
        CHECK_EQUAL(index, i);
    }
    int index = model_find(model, me);
    CHECK_EQUAL(plait_mesh_index(mesh), index < 0 ? PLAIT_NO_RANK : index);
}

static void compare_group(const plait_mesh *mesh, const struct model *model,
                          const struct pick *pick, int me)
{
    int expected[RANKS], gathered[RANKS], rank, size;
    int count = model_along(model, pick, plait_mesh_index(mesh), expected);
    plait_group *group;
    CHECK_OK(plait_mesh_group(mesh, pick->text, &group));
    CHECK_OK(plait_mesh_rank_along(mesh, pick->text, &rank));
    CHECK_OK(plait_mesh_size_along(mesh, pick->text, &size));
    CHECK_EQUAL(plait_rank(group), rank);
    CHECK_EQUAL(plait_size(group), count);
    CHECK_EQUAL(size, count);
    CHECK_OK(plait_allgather(group, &me, gathered, 1, PLAIT_INT32, NULL));
    for (int i = 0; i < count; i++)
        CHECK_EQUAL(gathered[i], expected[i]);
    plait_group_free(group);
}

/* Each member sends its rank on, and hears from the member that the model expects, if any. */
static void compare_shift(const plait_mesh *mesh, const struct model *model, int dim, int by,
                          plait_edges edges, int me)
{
    int to, from, heard = -1;
    plait_group *group;
    plait_request *send;
    CHECK_OK(plait_mesh_group(mesh, NULL, &group));
    CHECK_OK(plait_mesh_neighbor(mesh, plait_mesh_dim_name(mesh, dim), by, edges, &to));
    CHECK_OK(plait_mesh_neighbor(mesh, plait_mesh_dim_name(mesh, dim), -by, edges, &from));
    CHECK_OK(plait_send(group, &me, sizeof me, to, 0, PLAIT_WITH(.request = &send)));
    CHECK_OK(plait_recv(group, &heard, sizeof heard, from, 0, NULL, NULL));
    CHECK_OK(plait_wait(send));
    int sender = model_neighbor(model, plait_mesh_index(mesh), dim, -by, edges == PLAIT_PERIODIC);
    CHECK_EQUAL(heard, sender < 0 ? -1 : model->rank[sender]);
    plait_group_free(group);
}

static plait_mesh *changed(plait_mesh *mesh, struct model *model, prng *random)
{
    struct operation op = model_change(model, random);
    plait_mesh *next;
    CHECK_OK(op.kind == SLICE     ? plait_mesh_slice(mesh, op.first, &next)
             : op.kind == SPLIT   ? plait_mesh_split(mesh, op.first, op.second, &next)
             : op.kind == FLATTEN ? plait_mesh_flatten(mesh, op.first, op.second, &next)
             : op.kind == RENAME  ? plait_mesh_rename(mesh, op.first, &next)
                                  : plait_mesh_tile(mesh, &next));
    for (int i = 0; op.kind == TILE && i < model->count; i++)
        model->rank[i] = plait_mesh_parent_rank(next, i);
    plait_mesh_free(mesh);
    return next;
}

static void chains_match_the_model(plait_group *parent)
{
    prng random = prng_seeded(3);
    int me = plait_rank(parent);
    for (int chain = 0; chain < 12; chain++) {
        struct model model;
        char shape[MODEL_TEXT];
        model_create(&model, RANKS, &random, shape);
        plait_mesh *mesh = mesh_of(parent, shape);
        for (int step = 0; step < 6 && model.dims > 0; step++) {
            /* Ranks outside the mesh draw too, to stay in step. */
            struct pick pick = model_pick(&model, &random);
            int by = (int)prng_below(&random, 7) - 3;
            if (plait_mesh_index(mesh) != PLAIT_NO_RANK) {
                compare_group(mesh, &model, &pick, me);
                compare_shift(mesh, &model, pick.dim[0], by,
                              step % 2 ? PLAIT_PERIODIC : PLAIT_BOUNDED, me);
            }
            mesh = changed(mesh, &model, &random);
            compare_members(mesh, &model, me);
        }
        plait_mesh_free(mesh);
    }
}

static bool is_subset(const plait_mesh *part, const plait_mesh *whole)
{
    bool subset;
    CHECK_OK(plait_mesh_is_subset(part, whole, &subset));
    return subset;
}

/* It leaves its meshes for plait_finalize to release. */
static void subsets_go_by_membership(plait_group *all)
{
    plait_group *backwards = group_of(all, (int[]){7, 6, 5, 4, 3, 2, 1, 0}, RANKS);
    plait_mesh *whole = mesh_of(all, "y=2,x=4");
    plait_mesh *low = sliced(mesh_of(all, "y=2,x=4"), "y=0");
    plait_mesh *high = sliced(mesh_of(all, "n=8"), "n=4:");
    plait_mesh *high_too = sliced(mesh_of(backwards, "y=2,x=4"), "y=0");
    plait_mesh *five = sliced(sliced(mesh_of(all, "y=2,x=4"), "x=1::2"), "y=1,x=0");
    plait_mesh *odd = sliced(mesh_of(backwards, "n=8"), "n=::2");
    plait_group_free(backwards);

    CHECK(is_subset(whole, whole) && is_subset(low, whole) && !is_subset(whole, low));
    CHECK(is_subset(high, high_too) && is_subset(high_too, high));
    CHECK(!is_subset(low, high_too) && !is_subset(high_too, low));
    CHECK(is_subset(five, high) && is_subset(five, odd) && !is_subset(five, low));
    CHECK(!is_subset(odd, high) && !is_subset(high, odd));
}

static int gather_alone(void *context, const void *mine, void *all, size_t bytes)
{
    (void)context;
    memcpy(all, mine, bytes);
    return 0;
}

static void worlds_are_not_compared(plait_group *all)
{
    plait_bootstrap alone = {.size = sizeof alone, .ranks = 1, .allgather = gather_alone};
    plait_world *other;
    bool subset;
    CHECK_OK(plait_init_with(NULL, &alone, &other));
    CHECK_ERROR(plait_mesh_is_subset(mesh_of(plait_world_group(other), "n=1"), mesh_of(all, "n=8"),
                                     &subset),
                PLAIT_ERR_INVALID, "different worlds");
    CHECK_OK(plait_finalize(other, NULL));
}

static void a_mesh_outlives_its_group(plait_group *all)
{
    plait_group *parent, *row;
    CHECK_OK(plait_group_duplicate(all, &parent));
    plait_mesh *mesh = mesh_of(parent, "y=2,x=4");
    plait_group_free(parent);
    mesh = sliced(mesh, "y=:");
    CHECK_OK(plait_mesh_group(mesh, "x", &row));
    plait_mesh_free(mesh);

    int me = plait_rank(all), sum;
    CHECK_OK(plait_allreduce(row, &me, &sum, 1, PLAIT_INT32, PLAIT_SUM, NULL));
    CHECK_EQUAL(sum, me < 4 ? 6 : 22);
    plait_group_free(row);
}

static void refusals_name_the_mesh_and_change_nothing(plait_group *all)
{
    plait_mesh *mesh = mesh_of(all, "dp=2,tp=4"), *out = mesh;
    plait_group *group = all;
    int number = 77, coordinates[2] = {77, 77};
    CHECK_ERROR(plait_mesh_create(all, "dp=3", &out), PLAIT_ERR_INVALID,
                "cannot make mesh \"dp=3\": the sizes multiply to 3, not 8");
    CHECK_ERROR(plait_mesh_slice(mesh, "tp=4", &out), PLAIT_ERR_RANGE,
                "cannot slice \"tp=4\" from mesh dp=2,tp=4: 4 is outside tp");
    CHECK_ERROR(plait_mesh_split(mesh, "tp", "a=3", &out), PLAIT_ERR_INVALID, "to 3, not 4");
    CHECK_ERROR(plait_mesh_flatten(mesh, "pp", "n", &out), PLAIT_ERR_NOT_FOUND,
                "mesh dp=2,tp=4: it has no dimension \"pp\"");
    CHECK_ERROR(plait_mesh_rename(mesh, "dp=tp", &out), PLAIT_ERR_INVALID, "named tp");
    CHECK_ERROR(plait_mesh_group(mesh, "pp", &group), PLAIT_ERR_NOT_FOUND, "\"pp\"");
    CHECK_ERROR(plait_mesh_group(mesh, "tp,tp", &group), PLAIT_ERR_INVALID, "twice");
    CHECK_ERROR(plait_mesh_size_along(mesh, "pp", &number), PLAIT_ERR_NOT_FOUND, "\"pp\"");
    CHECK_ERROR(plait_mesh_rank_along(mesh, "pp", &number), PLAIT_ERR_NOT_FOUND, "\"pp\"");
    CHECK_ERROR(plait_mesh_neighbor(mesh, "dp,tp", 1, PLAIT_BOUNDED, &number), PLAIT_ERR_INVALID,
                "one dimension");
    CHECK_ERROR(plait_mesh_neighbor(mesh, "dp", 1, (plait_edges)2, &number), PLAIT_ERR_INVALID,
                "PLAIT_PERIODIC");
    CHECK_ERROR(plait_mesh_coordinates(mesh, 8, coordinates), PLAIT_ERR_RANGE, "from 0 to 7");
    CHECK_ERROR(plait_mesh_coordinates(mesh, PLAIT_NO_RANK, coordinates), PLAIT_ERR_RANGE, "-2");
    CHECK_ERROR(plait_mesh_index_at(mesh, (int[]){0, 4}, &number), PLAIT_ERR_RANGE, "outside tp");
    CHECK_ERROR(plait_mesh_index_at(mesh, (int[]){-1, 0}, &number), PLAIT_ERR_RANGE, "outside dp");
    CHECK(out == mesh && group == all && number == 77 && coordinates[0] == 77);

    CHECK(!plait_mesh_dim_name(mesh, -1) && !plait_mesh_dim_name(mesh, 2));
    CHECK_EQUAL(plait_mesh_parent_rank(mesh, PLAIT_NO_RANK), PLAIT_NO_RANK);
    CHECK_EQUAL(plait_mesh_parent_rank(mesh, INT_MAX), PLAIT_NO_RANK);
    plait_mesh_free(mesh);
}

static void outsiders_have_no_place(plait_group *all)
{
    plait_mesh *others = sliced(mesh_of(all, "y=2,x=4"), plait_rank(all) < 4 ? "y=1" : "y=0");
    plait_group *group;
    int number;
    CHECK_EQUAL(plait_mesh_index(others), PLAIT_NO_RANK);
    CHECK_ERROR(plait_mesh_group(others, NULL, &group), PLAIT_ERR_RANGE, "not a member");
    CHECK_ERROR(plait_mesh_rank_along(others, "x", &number), PLAIT_ERR_RANGE, "not a member");
    CHECK_ERROR(plait_mesh_neighbor(others, "x", 1, PLAIT_PERIODIC, &number), PLAIT_ERR_RANGE,
                "not a member");
    plait_mesh_free(others);
}

static void one_point_is_a_group_of_one(plait_group *all)
{
    char selection[32];
    snprintf(selection, sizeof selection, "n=%d", plait_rank(all));
    plait_mesh *point = sliced(mesh_of(all, "n=*"), selection);
    plait_group *self;
    CHECK_OK(plait_mesh_group(point, NULL, &self));
    CHECK_EQUAL(plait_size(self), 1);
    CHECK_EQUAL(plait_group_world_rank(self, 0), plait_rank(all));
    plait_group_free(self);
    plait_mesh_free(point);
}

#define CHECK_NULL_REFUSED(call) CHECK_ERROR(call, PLAIT_ERR_INVALID, "NULL")

/* With a mesh, its other arguments are NULL in turn; without one, they all are. */
static void null_is_refused(plait_group *group, const plait_mesh *mesh)
{
    plait_mesh *out;
    int number = 0;
    CHECK_NULL_REFUSED(plait_mesh_create(group, NULL, &out));
    CHECK_NULL_REFUSED(plait_mesh_create(group, "n=*", group ? NULL : &out));
    CHECK_NULL_REFUSED(plait_mesh_slice(mesh, NULL, &out));
    CHECK_NULL_REFUSED(plait_mesh_slice(mesh, "n=0", mesh ? NULL : &out));
    CHECK_NULL_REFUSED(plait_mesh_split(mesh, NULL, "a=*", &out));
    CHECK_NULL_REFUSED(plait_mesh_split(mesh, "n", NULL, &out));
    CHECK_NULL_REFUSED(plait_mesh_split(mesh, "n", "a=*", mesh ? NULL : &out));
    CHECK_NULL_REFUSED(plait_mesh_flatten(mesh, "n", NULL, &out));
    CHECK_NULL_REFUSED(plait_mesh_flatten(mesh, "n", "a", mesh ? NULL : &out));
    CHECK_NULL_REFUSED(plait_mesh_rename(mesh, NULL, &out));
    CHECK_NULL_REFUSED(plait_mesh_rename(mesh, "n=a", mesh ? NULL : &out));
    CHECK_NULL_REFUSED(plait_mesh_tile(mesh, mesh ? NULL : &out));
    CHECK_NULL_REFUSED(plait_mesh_size_along(mesh, "n", mesh ? NULL : &number));
    CHECK_NULL_REFUSED(plait_mesh_rank_along(mesh, "n", mesh ? NULL : &number));
    CHECK_NULL_REFUSED(plait_mesh_coordinates(mesh, 0, mesh ? NULL : &number));
    CHECK_NULL_REFUSED(plait_mesh_index_at(mesh, NULL, &number));
    CHECK_NULL_REFUSED(plait_mesh_index_at(mesh, &number, mesh ? NULL : &number));
    CHECK_NULL_REFUSED(plait_mesh_neighbor(mesh, NULL, 1, PLAIT_BOUNDED, &number));
    CHECK_NULL_REFUSED(plait_mesh_neighbor(mesh, "n", 1, PLAIT_BOUNDED, mesh ? NULL : &number));
    CHECK_NULL_REFUSED(plait_mesh_is_subset(mesh, NULL, &(bool){false}));
    CHECK_NULL_REFUSED(plait_mesh_is_subset(mesh, mesh, NULL));
    CHECK_NULL_REFUSED(plait_mesh_group(mesh, "n", mesh ? NULL : &group));
    CHECK_NULL_REFUSED(plait_mesh_print(mesh, mesh ? NULL : stdout));
}

static void no_mesh_has_no_answers(void)
{
    CHECK(plait_mesh_size(NULL) == -1 && plait_mesh_dims(NULL) == -1);
    CHECK(plait_mesh_dim_name(NULL, 0) == NULL);
    CHECK_EQUAL(plait_mesh_index(NULL), PLAIT_NO_RANK);
    CHECK_EQUAL(plait_mesh_parent_rank(NULL, 0), PLAIT_NO_RANK);
    plait_mesh_free(NULL);
}

/* The script reads the tables. */
static void print_tiled(plait_group *group)
{
    plait_mesh *mesh = mesh_of(group, "row=2,x=4"), *tiled;
    CHECK_OK(plait_mesh_tile(mesh, &tiled));
    CHECK_OK(plait_mesh_print(tiled, stdout));

    FILE *full = fopen("/dev/full", "w");
    CHECK(full != NULL);
    CHECK_ERROR(plait_mesh_print(tiled, full), PLAIT_ERR_SYSTEM, "No space");
    fclose(full);
    plait_mesh_free(tiled);
    plait_mesh_free(mesh);
}

int main(void)
{
    plait_world *world;
    CHECK_OK(plait_init("timeout=60", &world));
    plait_group *all = plait_world_group(world);
    plait_group *shuffled = group_of(all, (int[]){5, 0, 2, 7, 1, 4, 6, 3}, RANKS);

    chains_match_the_model(all);
    chains_match_the_model(shuffled);
    subsets_go_by_membership(all);
    a_mesh_outlives_its_group(all);
    refusals_name_the_mesh_and_change_nothing(all);
    outsiders_have_no_place(all);
    one_point_is_a_group_of_one(all);
    if (plait_rank(all) == 0) {
        worlds_are_not_compared(all);
        null_is_refused(all, mesh_of(all, "n=*"));
        null_is_refused(NULL, NULL);
        no_mesh_has_no_answers();
        print_tiled(all);
        print_tiled(shuffled);
    }
    CHECK_OK(plait_finalize(world, NULL));
    return 0;
}
