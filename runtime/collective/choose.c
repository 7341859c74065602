/* The list of algorithms, and the choice among them. */
#include "collective/algorithms.h"
#include "collective/node/board.h"
#include "group/group.h"

#include <plait/collective.h>

#include <stdio.h>

static const struct algorithm *const algorithms[] = {
    &alone_algorithm,    &notes_algorithm,  &packed_algorithm,        &note_tree_algorithm,
    &staged_algorithm,   &sliced_algorithm, &dissemination_algorithm, &binomial_algorithm,
    &doubling_algorithm, &direct_algorithm, &chain_algorithm,
};

const char *plait_algorithm_name(size_t index)
{
    return index < ARRAY_LENGTH(algorithms) ? algorithms[index]->name : NULL;
}

const char *plait_group_last_algorithm(const plait_group *group)
{
    if (group == NULL)
        return NULL;
    plait_worker_hold(group->world->worker);
    const struct algorithm *algorithm = group->series.last_algorithm;
    plait_worker_release(group->world->worker);
    return algorithm != NULL ? algorithm->name : NULL;
}

/* Choosing */

static struct problem problem_of(const struct collective *collective)
{
    bool reduces = kind_reduces(collective->kind);
    bool varied = collective->form == FORM_VARIED;
    return (struct problem){.kind = collective->kind,
                            .varied = varied,
                            .size = collective->group->size,
                            .bytes = varied ? 0 : collective->bytes,
                            .element = reduces ? collective->reducer.element : 0,
                            .partial_element = reduces ? partial_size(&collective->reducer) : 0};
}

static const struct algorithm *cheapest(const struct problem *problem, uint64_t candidates)
{
    const struct algorithm *best = NULL;
    double least = INFINITY;
    for (size_t i = 0; i < ARRAY_LENGTH(algorithms); i++) {
        double cost = candidates >> i & 1 ? algorithms[i]->cost(problem) : INFINITY;
        if (cost < least) {
            least = cost;
            best = algorithms[i];
        }
    }
    return best;
}

static uint64_t algorithms_that_use_board(bool uses_board)
{
    uint64_t set = 0;
    for (size_t i = 0; i < ARRAY_LENGTH(algorithms); i++)
        set |= (uint64_t)(algorithms[i]->uses_board == uses_board) << i;
    return set;
}

const struct algorithm *algorithm_choose(const struct collective *collective)
{
    const plait_group *group = collective->group;
    if (group->size == 1)
        return &alone_algorithm;
    struct problem problem = problem_of(collective);
    uint64_t on_board = board_applies(group) ? algorithms_that_use_board(true) : 0;
    uint64_t by_messages = algorithms_that_use_board(false);
    /* Within a host, messages are for what the board cannot hold: enormous elements. */
    const struct algorithm *best =
        cheapest(&problem, group->world->engine.forced & (on_board | by_messages));
    if (best == NULL)
        best = cheapest(&problem, on_board);
    return best != NULL ? best : cheapest(&problem, by_messages);
}

/* Settings */

static plait_status refuse_algorithm(const plait_worker *worker, const char *name, size_t length)
{
    char known[256] = "auto";
    for (size_t i = 0; i < ARRAY_LENGTH(algorithms); i++) {
        size_t used = strlen(known);
        snprintf(known + used, sizeof known - used, ", %s", algorithms[i]->name);
    }
    return plait_fail(worker, PLAIT_ERR_INVALID,
                      "the `algorithm` setting names \"%.*s\", which is none of: %s", (int)length,
                      name, known);
}

static bool is_named(const char *name, const char *text, size_t length)
{
    return strlen(name) == length && strncasecmp(name, text, length) == 0;
}

static plait_status read_forced(struct engine *engine, const plait_worker *worker, const char *text)
{
    for (text += strspn(text, ", "); *text != '\0'; text += strspn(text, ", ")) {
        size_t length = strcspn(text, ", ");
        size_t i = 0;
        while (i < ARRAY_LENGTH(algorithms) && !is_named(algorithms[i]->name, text, length))
            i++;
        if (i < ARRAY_LENGTH(algorithms))
            engine->forced |= UINT64_C(1) << i;
        else if (!is_named("auto", text, length))
            return refuse_algorithm(worker, text, length);
        text += length;
    }
    return PLAIT_OK;
}

plait_status engine_configure(struct engine *engine, const plait_worker *worker)
{
    static const char *const instruction_sets[] = {"auto", "avx512", "avx2", "generic"};
    const plait_settings *settings = plait_worker_settings(worker);
    const char *simd = instruction_sets[(int)plait_settings_find(settings, "simd")->number];
    engine->kernels = kernels_find(simd);
    if (engine->kernels == NULL)
        return plait_fail(worker, PLAIT_ERR_UNSUPPORTED,
                          "simd=%s, but this processor lacks it; use simd=auto", simd);
    return read_forced(engine, worker, plait_settings_find(settings, "algorithm")->text);
}
