/* Several collectives at once: on one group, on groups that overlap, and from several threads. */
#include "suite.h"

#include <pthread.h>

enum { BATCH = 24, THREADS = 3 };

struct batch {
    struct call calls[BATCH];
    plait_request *requests[BATCH];
    size_t count;
};

static void start_spec(struct batch *batch, struct team *team, const struct spec *spec)
{
    struct call *call = &batch->calls[batch->count];
    call_prepare(call, team->world, team->group, spec);
    call_start(call);
    batch->requests[batch->count++] = call->request;
}

static struct spec draw_any(struct team *team)
{
    const enum kind kind = (enum kind)team_draw(team, KINDS);
    return team_draw_spec(team, kind, team_draw_bytes(team));
}

static void start_any(struct batch *batch, struct team *team)
{
    const struct spec spec = draw_any(team);
    start_spec(batch, team, &spec);
}

/* All at once, as they come, or the last first. */
static void finish(struct batch *batch, int way)
{
    if (way % 3 == 0)
        CHECK_OK(plait_wait_all(batch->requests, batch->count, NULL));
    for (size_t left = batch->count; left > 0; left--) {
        size_t index = left - 1;
        if (way % 3 == 1)
            CHECK_OK(plait_wait_any(batch->requests, batch->count, &index));
        else
            CHECK_OK(plait_wait(batch->requests[index]));
        CHECK(index < batch->count);
        call_verify(&batch->calls[index]);
        call_release(&batch->calls[index]);
    }
    batch->count = 0;
}

void test_outstanding(struct team *team)
{
    struct batch batch = {.count = 0};
    for (int round = 0; round < 4 * team->effort; round++) {
        while (batch.count < BATCH) {
            start_any(&batch, team);
            if (team_draw(team, 8) == 0) { /* one that may block, behind those that are pending */
                const struct spec spec = draw_any(team);
                team_check(team, &spec);
            }
        }
        finish(&batch, team->rank + round);
    }
}

/* Members `first` and after, round the ring. Its group is NULL on the one before, which is left
 * out. */
static struct team all_but_one(struct team *team, int first)
{
    struct team part = *team;
    int ranks[MOST_MEMBERS];
    part.size = team->size - 1;
    part.rank = (team->rank - first + team->size) % team->size;
    part.generator = (prng){prng_next(&team->generator)};
    part.group = NULL;
    for (int i = 0; i < part.size; i++)
        ranks[i] = (first + i) % team->size;
    if (part.rank < part.size)
        CHECK_OK(plait_group_create(team->group, ranks, part.size, &part.group));
    return part;
}

/* Order matters only within a group, so each rank takes its groups in an order of its own. */
void test_overlapping(struct team *team)
{
    enum { GROUPS = 4 };
    CHECK(team->size >= 3);
    struct team teams[GROUPS] = {team_duplicate(team)};
    for (int i = 1; i < GROUPS; i++)
        teams[i] = all_but_one(team, i - 1);

    struct batch batch = {.count = 0};
    for (int round = 0; round < 4 * team->effort; round++) {
        for (int i = 0; i < BATCH; i++) {
            struct team *next =
                &teams[((team->rank % 2 ? i : i * GROUPS / BATCH) + team->rank) % GROUPS];
            if (next->group)
                start_any(&batch, next);
        }
        finish(&batch, team->rank + round);
    }
    for (int i = 0; i < GROUPS; i++)
        if (teams[i].group)
            plait_group_free(teams[i].group);
}

static void *run_thread(void *team)
{
    test_random(team);
    test_outstanding(team);
    return NULL;
}

void test_threads(struct team *team)
{
    struct team teams[THREADS];
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        teams[i] = team_duplicate(team);
    for (int i = 0; i < THREADS; i++)
        CHECK(pthread_create(&threads[i], NULL, run_thread, &teams[i]) == 0);
    test_random(team);
    for (int i = 0; i < THREADS; i++) {
        CHECK(pthread_join(threads[i], NULL) == 0);
        plait_group_free(teams[i].group);
    }
}

/* Pending collectives outlive their group and their operation. */
void test_freed_while_pending(struct team *team)
{
    struct batch batch = {.count = 0};
    for (int round = 0; round < 6 * team->effort; round++) {
        struct team brief = team_duplicate(team);
        struct user_op user;
        user_op_create(&user, team->world, PLAIT_UINT8, 3, NULL);
        for (enum kind kind = REDUCE; kind <= EXSCAN; kind++) {
            struct spec spec = team_draw_spec(&brief, kind, team_draw_bytes(&brief) / 4);
            spec.user = &user;
            spec.dtype = user.dtype;
            start_spec(&batch, &brief, &spec);
            start_any(&batch, &brief);
        }
        CHECK_OK(plait_op_free(team->world, user.op));
        plait_group_free(brief.group);
        for (size_t i = 0; i < batch.count; i++)
            batch.calls[i].group = team->group; /* for the report of a failure */
        finish(&batch, team->rank + round);
    }
}
