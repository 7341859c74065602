/* The algebra of meshes: named dimensions over ranks 0 to n - 1 of anything. It knows no groups.
 *
 * A shape is a value. Operations change it in place; after a refusal it can only be released. */
#ifndef PLAIT_MESH_SHAPE_H
#define PLAIT_MESH_SHAPE_H

#include "mesh/algebra/layout.h"
#include "mesh/algebra/text.h"

struct shape {
    struct layout layout; /* its top grid has one dimension for each name */
    char name[GRID_MAX_DIMS][NAME_BYTES];
};

/* Some of a shape's dimensions, the most significant first. */
struct choice {
    int count;
    int dim[GRID_MAX_DIMS];
};

/* shape.c */

struct shape shape_copy(const struct shape *shape);
void shape_release(const struct shape *shape);

int shape_size(const struct shape *shape);

struct shape_words {
    char text[GRID_MAX_DIMS * (NAME_BYTES + sizeof "=2147483647")];
};

/* "dp=2,tp=4", or "(one point)" if there are no dimensions. */
struct shape_words shape_describe(const struct shape *shape);

bool choice_has(const struct choice *choice, int dim);
/* Adds the dimension of this name to a choice, which must not have it yet. */
plait_status shape_pick(const struct shape *shape, struct text name, struct choice *choice,
                        struct problem *problem);
/* Reads "dp,tp"; NULL chooses all. */
plait_status shape_choose(const struct shape *shape, const char *dims, struct choice *choice,
                          struct problem *problem);
plait_status shape_choose_one(const struct shape *shape, const char *name, int *dim,
                              struct problem *problem);

/* The members that differ from the one at `index` only along the chosen dimensions, and its index
 * among them. The result borrows the shape's layers. */
struct layout shape_along(const struct shape *shape, const struct choice *choice, int index,
                          int *place);
/* An index, or NOWHERE. */
int shape_neighbor(const struct shape *shape, int index, int dim, int displacement, bool periodic);

/* reshape.c */

/* On a refusal there is nothing to release. */
plait_status shape_create(struct shape *shape, int size, const char *sizes,
                          struct problem *problem);
plait_status shape_split(struct shape *shape, const char *dim, const char *sizes,
                         struct problem *problem);
plait_status shape_flatten(struct shape *shape, const char *dims, const char *name,
                           struct problem *problem);
plait_status shape_rename(struct shape *shape, const char *names, struct problem *problem);

/* slice.c */

plait_status shape_slice(struct shape *shape, const char *selection, struct problem *problem);

/* tile.c */

/* `host` has a number, from 0, for each index. */
plait_status shape_tile(struct shape *shape, const int *host, struct problem *problem);

#endif
