#include "model.h"

#include <stdio.h>
#include <string.h>

#define APPEND(text, ...) snprintf((text) + strlen(text), MODEL_TEXT - strlen(text), __VA_ARGS__)

static int below(prng *random, int bound)
{
    return (int)prng_below(random, (uint64_t)bound);
}

static void start_entry(char *text, int label)
{
    APPEND(text, "%sd%d", *text ? ", " : "", label);
}

static void add_dim(struct model *model, int label, int size)
{
    model->label[model->dims] = label;
    model->size[model->dims++] = size;
}

static int random_divisor(prng *random, int number)
{
    for (;;) {
        int divisor = 1 + below(random, number);
        if (number % divisor == 0)
            return divisor;
    }
}

/* Adds dimensions whose sizes multiply to `volume`. One of them may be written as a star. */
static void add_shape(struct model *model, int volume, int dims, prng *random, char *text)
{
    int star = below(random, 2 * dims);
    for (int d = 0; d < dims; d++) {
        int size = d == dims - 1 ? volume : random_divisor(random, volume);
        if (size == volume && d < dims - 1)
            size = random_divisor(random, volume);
        volume /= size;
        start_entry(text, model->labels_used);
        d == star ? APPEND(text, "=*") : APPEND(text, " = %d", size);
        add_dim(model, model->labels_used++, size);
    }
}

void model_create(struct model *model, int count, prng *random, char shape[MODEL_TEXT])
{
    *model = (struct model){.count = count};
    for (int i = 0; i < count; i++)
        model->rank[i] = i;
    *shape = '\0';
    add_shape(model, count, 1 + below(random, 4), random, shape);
}

int model_coordinate(const struct model *model, int index, int dim)
{
    for (int d = model->dims - 1; d > dim; d--)
        index /= model->size[d];
    return index % model->size[dim];
}

int model_find(const struct model *model, int rank)
{
    for (int i = 0; i < model->count; i++)
        if (model->rank[i] == rank)
            return i;
    return -1;
}

static bool picked(const struct pick *pick, int dim)
{
    for (int i = 0; i < pick->count; i++)
        if (pick->dim[i] == dim)
            return true;
    return false;
}

struct pick model_pick(const struct model *model, prng *random)
{
    struct pick pick = {0};
    for (int wanted = 1 + below(random, model->dims); pick.count < wanted;) {
        int dim = below(random, model->dims);
        if (picked(&pick, dim))
            continue;
        pick.dim[pick.count++] = dim;
        start_entry(pick.text, model->label[dim]);
    }
    return pick;
}

static int place_along(const struct model *model, const struct pick *pick, int index)
{
    int place = 0;
    for (int i = 0; i < pick->count; i++)
        place = place * model->size[pick->dim[i]] + model_coordinate(model, index, pick->dim[i]);
    return place;
}

static bool differ_only_along(const struct model *model, const struct pick *pick, int a, int b)
{
    for (int d = 0; d < model->dims; d++)
        if (!picked(pick, d) && model_coordinate(model, a, d) != model_coordinate(model, b, d))
            return false;
    return true;
}

int model_along(const struct model *model, const struct pick *pick, int index, int *ranks)
{
    int count = 0;
    for (int i = 0; i < model->count; i++) {
        if (differ_only_along(model, pick, i, index)) {
            ranks[place_along(model, pick, i)] = model->rank[i];
            count++;
        }
    }
    return count;
}

int model_neighbor(const struct model *model, int index, int dim, int displacement, bool periodic)
{
    int ranks[MODEL_RANKS];
    int count = model_along(model, &(struct pick){.count = 1, .dim = {dim}}, index, ranks);
    int place = model_coordinate(model, index, dim) + displacement;
    while (periodic && (place < 0 || place >= count))
        place += place < 0 ? count : -count;
    return place >= 0 && place < count ? model_find(model, ranks[place]) : -1;
}

/* Keeps the members at begin, begin + step... below end along a dimension, and counts those. */
static int filter(struct model *model, int dim, int begin, int end, int step)
{
    int lines = model->count / model->size[dim];
    int kept = 0;
    for (int i = 0; i < model->count; i++) {
        int c = model_coordinate(model, i, dim);
        if (c >= begin && c < end && (c - begin) % step == 0)
            model->rank[kept++] = model->rank[i];
    }
    model->count = kept;
    return kept / lines;
}

static void slice(struct model *model, prng *random, struct operation *operation)
{
    struct pick pick = model_pick(model, random);
    struct pick removed = {0};
    for (int i = 0; i < pick.count && i < 2; i++) {
        int d = pick.dim[i];
        int size = model->size[d];
        int begin = below(random, (size + 2) / 3);
        int end = size + 2 - below(random, (size + 2) / 3 + 2);
        int step = below(random, 3) ? 1 : 2 + below(random, 2);
        start_entry(operation->first, model->label[d]);
        if (below(random, 6) == 0 || end <= begin) {
            begin = below(random, size);
            end = begin + 1;
            removed.dim[removed.count++] = d;
            APPEND(operation->first, "=%d", begin);
        } else {
            /* A precision of 0 prints nothing for 0, which omits the part. */
            APPEND(operation->first, "=%.0d:%.0d:%.0d", begin, end == size ? 0 : end,
                   step == 1 ? 0 : step);
        }
        model->size[d] = filter(model, d, begin, end, step);
    }
    int dims = model->dims;
    model->dims = 0;
    for (int d = 0; d < dims; d++)
        if (!picked(&removed, d))
            add_dim(model, model->label[d], model->size[d]);
}

static void split(struct model *model, prng *random, struct operation *operation)
{
    const struct model old = *model;
    int dim = below(random, old.dims);
    int room = MODEL_DIMS - old.dims + 1;
    start_entry(operation->first, old.label[dim]);
    model->dims = dim;
    add_shape(model, old.size[dim], room < 3 ? room : 2 + below(random, 2), random,
              operation->second);
    for (int d = dim + 1; d < old.dims; d++)
        add_dim(model, old.label[d], old.size[d]);
}

static void flatten(struct model *model, prng *random, struct operation *operation)
{
    const struct model old = *model;
    struct pick pick = model_pick(&old, random);
    struct pick order = {0};
    int merged = -1;
    model->dims = 0;
    for (int d = 0; d < old.dims; d++) {
        if (!picked(&pick, d)) {
            order.dim[order.count++] = d;
            add_dim(model, old.label[d], old.size[d]);
            continue;
        }
        if (merged < 0) {
            merged = model->dims;
            add_dim(model, model->labels_used++, 1);
            for (int i = 0; i < pick.count; i++)
                order.dim[order.count++] = pick.dim[i];
        }
        model->size[merged] *= old.size[d];
    }
    model_along(&old, &order, 0, model->rank);
    memcpy(operation->first, pick.text, MODEL_TEXT);
    start_entry(operation->second, model->labels_used - 1);
}

/* Each picked dimension takes the name of the next, and the last a new one. */
static void relabel(struct model *model, prng *random, struct operation *operation)
{
    struct pick pick = model_pick(model, random);
    for (int i = 0; i < pick.count; i++) {
        int *label = &model->label[pick.dim[i]];
        start_entry(operation->first, *label);
        *label = i + 1 < pick.count ? model->label[pick.dim[i + 1]] : model->labels_used++;
        APPEND(operation->first, "=d%d", *label);
    }
}

struct operation model_change(struct model *model, prng *random)
{
    struct operation operation = {.kind = model->dims ? below(random, TILE + 1) : TILE};
    if (operation.kind == SLICE)
        slice(model, random, &operation);
    else if (operation.kind == SPLIT)
        split(model, random, &operation);
    else if (operation.kind == FLATTEN)
        flatten(model, random, &operation);
    else if (operation.kind == RENAME)
        relabel(model, random, &operation);
    return operation;
}
