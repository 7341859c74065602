#include "board.h"

#include <plait/plait.h>

#include <fcntl.h>
#include <sched.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    LINE_SPACING = 128, /* processors fetch lines in pairs */
    LINES = 31,         /* the cost of a line depends on its address, so bounces take turns */
    WARM_BOUNCES = 16,
    TIMED_BOUNCES = 256,
    SPINS_BEFORE_YIELDING = 1 << 15,
    YIELDS_BETWEEN_PROGRESS = 1 << 12,
};

struct line {
    alignas(LINE_SPACING) atomic_ullong value;
};

struct shared {
    struct line arrivals;
    struct line balls[LINES];
    struct line serves[LINES]; /* only rank 0 writes these, and only its partner the returns */
    struct line returns[LINES];
};

struct board {
    struct shared *shared;
    int rank;
    int ranks;
    unsigned spins;
    uint64_t meetings;
    uint64_t games;
    uint64_t rallies;
};

static struct shared *map_shared(const char *name, int flags)
{
    void *memory = MAP_FAILED;
    int fd = shm_open(name, O_RDWR | flags, 0600);

    if (fd < 0)
        return NULL;
    if (ftruncate(fd, sizeof(struct shared)) == 0)
        memory = mmap(NULL, sizeof(struct shared), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    close(fd);
    return memory == MAP_FAILED ? NULL : memory;
}

static struct shared *share_memory(plait_group *group)
{
    bool creates = plait_rank(group) == ROOT;
    struct shared *shared = NULL;
    char name[64] = "";

    if (creates) {
        snprintf(name, sizeof name, "/plait-bench-%d-%lld", getpid(),
                 (long long)clock_nanoseconds());
        shared = map_shared(name, O_CREAT | O_EXCL);
    }
    must(plait_broadcast(group, name, sizeof name, PLAIT_UINT8, ROOT, NULL));
    if (!creates)
        shared = map_shared(name, 0);

    uint8_t everywhere = shared != NULL;
    plait_status status =
        plait_allreduce(group, &everywhere, &everywhere, 1, PLAIT_UINT8, PLAIT_MIN, NULL);
    if (creates)
        shm_unlink(name);
    must(status);
    if (shared && !everywhere)
        munmap(shared, sizeof *shared);
    return everywhere ? shared : NULL;
}

struct board *board_open(plait_group *group, bool crowded)
{
    struct shared *shared = share_memory(group);

    if (!shared)
        return NULL;

    struct board *board = allocate(1, sizeof *board);
    board->shared = shared;
    board->rank = plait_rank(group);
    board->ranks = plait_size(group);
    board->spins = crowded ? 0 : SPINS_BEFORE_YIELDING;
    return board;
}

void board_close(struct board *board)
{
    if (board)
        munmap(board->shared, sizeof *board->shared);
    free(board);
}

/* The lines guard no other data, so relaxed order is enough. */
static inline bool has_reached(struct line *line, uint64_t value)
{
    return atomic_load_explicit(&line->value, memory_order_relaxed) >= value;
}

static inline void await(const struct board *board, struct line *line, uint64_t value,
                         struct library *library)
{
    for (unsigned spins = board->spins; spins > 0; spins--)
        if (has_reached(line, value))
            return;
    for (unsigned yields = 1; !has_reached(line, value); yields++) {
        if (library && yields % YIELDS_BETWEEN_PROGRESS == 0)
            library->progress(library);
        sched_yield();
    }
}

void board_meet(struct board *board, struct library *library)
{
    struct line *arrivals = &board->shared->arrivals;

    board->meetings++;
    atomic_fetch_add(&arrivals->value, 1);
    await(board, arrivals, board->meetings * (uint64_t)board->ranks, library);
}

/* Rank 0 turns even values odd, and its partner turns them even again. */
static void bounce(const struct board *board, struct line *ball, uint64_t value, unsigned times)
{
    for (unsigned i = 0; i < times; i++, value += 2) {
        await(board, ball, value, NULL);
        atomic_store_explicit(&ball->value, value + 1, memory_order_relaxed);
    }
}

double board_bounce(struct board *board, int partner)
{
    struct line *ball = &board->shared->balls[board->games % LINES];
    uint64_t value = board->games++ * 2 * (WARM_BOUNCES + TIMED_BOUNCES);

    if (board->rank == partner)
        value++;
    else
        atomic_store_explicit(&ball->value, value, memory_order_relaxed);
    bounce(board, ball, value, WARM_BOUNCES);

    int64_t start = clock_nanoseconds();
    bounce(board, ball, value + 2 * (uint64_t)WARM_BOUNCES, TIMED_BOUNCES);
    return seconds_since(start) / (2 * TIMED_BOUNCES);
}

/* Rank 0 counts up in its line, and its partner echoes each value in another. */
static void rally(const struct board *board, size_t court, bool echoes, uint64_t value,
                  unsigned times)
{
    struct line *serve = &board->shared->serves[court];
    struct line *echo = &board->shared->returns[court];

    for (unsigned i = 0; i < times; i++, value++) {
        if (echoes) {
            await(board, serve, value, NULL);
            atomic_store_explicit(&echo->value, value, memory_order_relaxed);
        } else {
            atomic_store_explicit(&serve->value, value, memory_order_relaxed);
            await(board, echo, value, NULL);
        }
    }
}

double board_rally(struct board *board, int partner)
{
    size_t court = board->rallies % LINES;
    uint64_t value = board->rallies++ * (WARM_BOUNCES + TIMED_BOUNCES) + 1;

    rally(board, court, board->rank == partner, value, WARM_BOUNCES);

    int64_t start = clock_nanoseconds();
    rally(board, court, board->rank == partner, value + WARM_BOUNCES, TIMED_BOUNCES);
    return seconds_since(start) / (2 * TIMED_BOUNCES);
}
