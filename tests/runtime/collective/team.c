#include "suite.h"

#include "runtime/kernel/reference.h"

static struct team team_of(plait_world *world, plait_group *group, int effort, prng generator)
{
    return (struct team){world, group, plait_rank(group), plait_size(group), effort, generator};
}

struct team team_of_new_world(const char *settings, int effort)
{
    plait_world *world;
    CHECK_OK(plait_init(settings, &world));
    return team_of(world, plait_world_group(world), effort, prng_seeded((uint64_t)effort));
}

void team_finalize(struct team *team)
{
    CHECK_OK(plait_finalize(team->world, NULL));
}

struct team team_duplicate(struct team *team)
{
    plait_group *group;
    CHECK_OK(plait_group_duplicate(team->group, &group));
    return team_of(team->world, group, team->effort, (prng){prng_next(&team->generator)});
}

static void shuffle(struct team *team, int *ranks, int count)
{
    for (int i = 0; i < count; i++) {
        const int other = (int)team_draw(team, (size_t)i + 1), rank = ranks[i];
        ranks[i] = ranks[other];
        ranks[other] = rank;
    }
}

static void run_on(struct team *team, const int *ranks, int size, test_case *test)
{
    const prng generator = {prng_next(&team->generator)};
    for (int i = 0; i < size; i++) {
        if (ranks[i] != team->rank)
            continue;
        plait_group *group;
        CHECK_OK(plait_group_create(team->group, ranks, size, &group));
        struct team part = team_of(team->world, group, team->effort, generator);
        test(&part);
        plait_group_free(group);
    }
}

void team_run_part(struct team *team, int size, bool scattered, test_case *test)
{
    int ranks[MOST_MEMBERS] = {0};
    for (int i = 0; i < team->size; i++)
        ranks[i] = i;
    if (scattered)
        shuffle(team, ranks, team->size);
    run_on(team, ranks, size, test);
}

static bool share_a_host(const struct team *team, int a, int b)
{
    return strcmp(plait_group_host(team->group, a), plait_group_host(team->group, b)) == 0;
}

const char *team_run_layout(struct team *team, const char *layout, test_case *test)
{
    int ranks[MOST_MEMBERS] = {0};
    int size = 0, first = 0;
    char *rest;
    do {
        const int wanted = (int)strtol(layout, &rest, 10);
        int end = first;
        while (end < team->size && share_a_host(team, first, end))
            end++;
        CHECK(wanted >= 1 && first + wanted <= end);
        for (int i = 0; i < wanted; i++)
            ranks[size++] = first + i;
        first = end;
        layout = rest + 1;
    } while (*rest == '+');
    if (*rest == 's')
        shuffle(team, ranks, size);
    run_on(team, ranks, size, test);
    return rest + (*rest == 's');
}

size_t team_draw(struct team *team, size_t bound)
{
    return prng_below(&team->generator, bound);
}

struct spec team_draw_spec(struct team *team, enum kind kind, size_t bytes)
{
    struct spec spec = {.kind = kind};
    /* The reference is slow with many small elements. */
    const plait_dtype wide[] = {PLAIT_INT64, PLAIT_UINT64, PLAIT_INT32, PLAIT_FLOAT64};
    spec.dtype = (plait_dtype)team_draw(team, DTYPES);
    if (kind_has(kind, REDUCES) && bytes > team_affordable_bytes(team) / 16)
        spec.dtype = wide[team_draw(team, LENGTH(wide))];
    spec.op = (plait_op)team_draw(team, is_float(spec.dtype) ? PLAIT_BAND : BUILTIN_OPS);
    spec.count = (bytes + plait_dtype_size(spec.dtype) - 1) / plait_dtype_size(spec.dtype);
    spec.root = (int)team_draw(team, (size_t)team->size);
    spec.place = team_draw(team, 3) == 0 ? APART : (enum place)team_draw(team, PLACES);
    spec.layout = (enum layout)team_draw(team, LAYOUTS);
    spec.storage = (enum storage)team_draw(team, STORAGES);
    spec.style = team_draw(team, 3) == 0 ? BLOCKING : (enum style)team_draw(team, STYLES);
    spec.seed = prng_next(&team->generator);
    spec.chance = prng_next(&team->generator);
    return spec;
}

/* Each member checks what all of them gave, so the work grows with the square of their number. */
size_t team_affordable_bytes(const struct team *team)
{
    size_t bytes = (size_t)team->effort * 4 * MIB / (size_t)(team->size * team->size);
    return bytes < MIB ? bytes : MIB;
}

size_t team_draw_bytes(struct team *team)
{
    size_t bound = team_affordable_bytes(team) >> team_draw(team, 16);
    return 1 + team_draw(team, bound < 16 ? 16 : bound);
}

void team_check(struct team *team, const struct spec *spec)
{
    call_check(team->world, team->group, spec);
}

int team_hosts(const struct team *team)
{
    int hosts = 0;
    for (int rank = 0; rank < team->size; rank++) {
        int first = 0;
        while (!share_a_host(team, first, rank))
            first++;
        hosts += first == rank;
    }
    return hosts;
}

int team_count(const struct team *team, bool condition)
{
    int32_t count = condition;
    CHECK_OK(plait_allreduce(team->group, &count, &count, 1, PLAIT_INT32, PLAIT_SUM, NULL));
    return count;
}

bool team_agrees(const struct team *team, uint64_t value)
{
    uint64_t first = value;
    CHECK_OK(plait_broadcast(team->group, &first, 1, PLAIT_UINT64, 0, NULL));
    return team_count(team, first == value) == team->size;
}

uint64_t digest(const void *data, size_t bytes)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < bytes; i++)
        sum = (sum + ((const unsigned char *)data)[i] + 1) * 0x9e3779b97f4a7c15;
    return sum;
}
