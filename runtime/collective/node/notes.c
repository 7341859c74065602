/* Small data, carried in the notes themselves: one store, and one cache miss for each source. */
#include "collective/algorithms.h"
#include "collective/node/board.h"

static double cost(const struct problem *problem)
{
    size_t shares = kind_divides_src(problem->kind) ? (size_t)problem->size : 1;
    if (problem->varied || problem->bytes > board_note_capacity(problem->size) / shares)
        return INFINITY;
    int sources = problem->kind == BROADCAST || problem->kind == SCATTER ? 1 : problem->size;
    return COST_MISS + sources * (COST_MEMBER + COST_BYTE * (double)problem->bytes);
}

static ALWAYS_INLINE bool post(struct collective *collective, enum kind kind)
{
    struct note *note = board_draft(collective);
    if (note == NULL)
        return false;
    struct ranks readers = readers_of(collective, kind);
    size_t shares = kind_divides_src(kind) ? (size_t)collective->group->size : 1;
    if (kind != BARRIER && readers.begin < readers.end)
        copy_bytes(note->payload, collective->src, collective->bytes * shares);
    board_post(collective, note);
    return true;
}

/* Asking for all the lines at once lets their misses overlap. */
static void prefetch_notes(const struct board *board, struct ranks sources)
{
    for (int rank = sources.begin; rank < sources.end; rank++)
        __builtin_prefetch(note_of(board, rank, board->posted));
}

/* The caller's own data is nearer in `src` than in its note. But `src` may be `dst`, which a user's
 * operation would need scratch for. */
static ALWAYS_INLINE const char *data_of(const struct collective *collective, int rank)
{
    const struct board *board = collective->group->series.board;
    bool is_near = rank == collective->group->rank &&
                   (collective->reducer.fold != NULL || !kind_reduces(collective->kind));
    return is_near ? collective->src : note_of(board, rank, board->posted)->payload;
}

static ALWAYS_INLINE void take(struct collective *collective, enum kind kind, struct ranks sources)
{
    const struct board *board = collective->group->series.board;
    size_t bytes = collective->bytes;
    size_t offset = kind_divides_src(kind) ? bytes * (size_t)collective->group->rank : 0;
    if (kind == BARRIER || bytes == 0 || sources.begin == sources.end)
        return;
    for (int rank = sources.begin; rank < sources.end; rank++) {
        const char *data = data_of(collective, rank) + offset;
        char *to = collective->dst + (kind_divides_dst(kind) ? bytes * (size_t)rank : 0);
        if (kind_reduces(kind))
            board->operands[rank] = data;
        else if (to != data)
            copy_bytes(to, data, bytes);
    }
    if (kind_reduces(kind))
        reducer_fold(&collective->reducer, collective->dst, NULL, board->operands,
                     (size_t)sources.end, collective->count, NULL);
}

static ALWAYS_INLINE enum step run(struct collective *collective, enum kind kind)
{
    plait_group *group = collective->group;
    struct board *board = group->series.board;
    struct ranks sources = sources_of(collective, kind);
    if (collective->phase == 0) {
        if (!post(collective, kind))
            return STEP_WAITING;
        collective->phase = 1;
        collective->cursor = sources.begin;
    }
    if (sources.end - collective->cursor > 2)
        prefetch_notes(board, (struct ranks){collective->cursor, sources.end});
    for (; collective->cursor < sources.end; collective->cursor++)
        if (collective->cursor != group->rank &&
            board_read(collective, collective->cursor, board->posted) == NULL)
            return STEP_WAITING;
    if (sources.end - sources.begin == group->size)
        board->all_posted = board->posted;
    take(collective, kind, sources);
    return STEP_DONE;
}

static enum step step(struct collective *collective)
{
    /* The two that programs call most get a copy with their branches folded away. */
    if (collective->kind == ALLREDUCE)
        return run(collective, ALLREDUCE);
    if (collective->kind == BARRIER)
        return run(collective, BARRIER);
    return run(collective, collective->kind);
}

const struct algorithm notes_algorithm = {
    .name = "notes", .cost = cost, .step = step, .uses_board = true, .only_waits_for_notes = true};
