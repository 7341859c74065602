/* A mesh done the naive way, as a list of ranks, and random operations to try on it. */
#ifndef TESTS_MESH_MODEL_H
#define TESTS_MESH_MODEL_H

#include "support/random.h"

#include <stdbool.h>

enum { MODEL_DIMS = 6, MODEL_RANKS = 720, MODEL_TEXT = 200 };

struct model {
    int dims;
    int label[MODEL_DIMS]; /* 7 stands for the name "d7" */
    int size[MODEL_DIMS];
    int count;
    int rank[MODEL_RANKS];
    int labels_used;
};

/* What to ask of the real thing. Tiling is left to the test, which then updates the ranks. */
struct operation {
    enum { SLICE, SPLIT, FLATTEN, RENAME, TILE } kind;
    char first[MODEL_TEXT];
    char second[MODEL_TEXT];
};

/* Some dimensions in some order. */
struct pick {
    int count;
    int dim[MODEL_DIMS];
    char text[MODEL_TEXT];
};

/* A random shape of `count` ranks. */
void model_create(struct model *model, int count, prng *random, char shape[MODEL_TEXT]);
struct operation model_change(struct model *model, prng *random);
/* At least one, so the model must have one. */
struct pick model_pick(const struct model *model, prng *random);

int model_coordinate(const struct model *model, int index, int dim);
/* An index, or -1. */
int model_find(const struct model *model, int rank);
int model_neighbor(const struct model *model, int index, int dim, int displacement, bool periodic);
/* Lists the ranks that differ from the one at `index` only along the pick, and counts them. */
int model_along(const struct model *model, const struct pick *pick, int index, int *ranks);

#endif
