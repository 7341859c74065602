/* Every collective gives the reference's result, and writes nothing else. */
#include "suite.h"

#include "runtime/kernel/reference.h"

static void check_drawn(struct team *team, enum kind kind, size_t bytes)
{
    struct spec spec = team_draw_spec(team, kind, bytes);
    team_check(team, &spec);
}

/* Each in-place form, with each layout of shares. */
void test_forms(struct team *team)
{
    for (int round = 0; round < team->effort; round++)
        for (enum kind kind = 0; kind < KINDS; kind++)
            for (int form = 0; form < PLACES * (kind_has(kind, VARIES) ? LAYOUTS : 2); form++) {
                struct spec spec = team_draw_spec(team, kind, team_draw_bytes(team));
                spec.place = (enum place)(form % PLACES);
                spec.layout = (enum layout)(form / PLACES);
                team_check(team, &spec);
            }
}

/* In any order, so that each meets what any other left behind. */
void test_random(struct team *team)
{
    const size_t first = team_draw(team, KINDS);
    for (size_t i = 0; i < KINDS; i++)
        check_drawn(team, (enum kind)((first + i) % KINDS), team_draw_bytes(team));
    for (int i = 0; i < team->effort * 1000 / team->size / team->size; i++) {
        enum kind kind = (enum kind)team_draw(team, KINDS);
        check_drawn(team, kind, team_draw_bytes(team));
    }
}

static void check_type(struct team *team, enum kind kind, plait_dtype dtype, plait_op op)
{
    struct spec spec = team_draw_spec(team, kind, 0);
    spec.count = 1 + team_draw_bytes(team) / 32;
    spec.dtype = dtype;
    spec.op = op;
    team_check(team, &spec);
}

void test_types(struct team *team)
{
    for (enum kind kind = BROADCAST; kind < KINDS; kind++)
        for (plait_dtype dtype = 0; dtype <= PLAIT_FLOAT64; dtype++)
            for (plait_op op = 0; op < (kind_has(kind, REDUCES) ? BUILTIN_OPS : 1); op++)
                if (op_applies(op, dtype))
                    check_type(team, kind, dtype, op);
}

static void check_count(struct team *team, enum kind kind, size_t bytes, int more)
{
    struct spec spec = team_draw_spec(team, kind, bytes);
    spec.count += (size_t)more;
    team_check(team, &spec);
}

/* Algorithms change, and buffers fill, at powers of two. */
void test_counts(struct team *team)
{
    const int primes[] = {0, 1, 2, 3, 5, 7, 13, 127, 1009};
    for (enum kind kind = BROADCAST; kind < KINDS; kind++) {
        for (size_t i = 0; i < LENGTH(primes); i++)
            check_count(team, kind, 0, primes[i]);
        for (size_t bytes = 32; bytes <= team_affordable_bytes(team); bytes *= 2)
            for (int more = -1; more <= 1; more++)
                check_count(team, kind, bytes, more);
    }
}

void test_megabytes(struct team *team)
{
    for (enum kind kind = BROADCAST; kind < KINDS; kind++)
        for (int round = 0; round < (team->effort > 1 ? STORAGES : 1); round++) {
            size_t shares = kind_has(kind, SPLITS_SRC | SPLITS_DST) ? (size_t)team->size : 1;
            struct spec spec =
                team_draw_spec(team, kind, (4 * MIB + team_draw(team, 3 * MIB)) / shares);
            spec.storage = (enum storage)((spec.seed % 2 + kind + round) % STORAGES);
            team_check(team, &spec);
        }
}

static void check_user_op(struct team *team, plait_dtype dtype, size_t element_bytes)
{
    struct user_op user;
    user_op_create(&user, team->world, dtype, element_bytes, element_bytes % 2 ? "compose" : NULL);
    const int rounds = element_bytes > MIB ? 1 : 3 * team->effort;
    for (enum kind kind = REDUCE; kind <= EXSCAN; kind++)
        for (int round = 0; round < rounds; round++) {
            struct spec spec = team_draw_spec(team, kind, 0);
            spec.user = &user;
            spec.dtype = dtype;
            spec.count = 1 + team_draw(team, 2) + team_draw_bytes(team) / user.element_bytes;
            team_check(team, &spec);
        }
    CHECK_OK(plait_op_free(team->world, user.op));
}

void test_user_ops(struct team *team)
{
    check_user_op(team, PLAIT_FLOAT16, 0); /* which must not be widened */
    check_user_op(team, PLAIT_UINT8, 1);
    check_user_op(team, PLAIT_UINT8, 3);
    check_user_op(team, PLAIT_FLOAT64, 24);
    if (team->size <= 16)
        check_user_op(team, PLAIT_INT32, 5000);
    if (team->size <= (team->effort > 1 ? 5 : 3))
        check_user_op(team, PLAIT_UINT8, MIB + 4099);
}

/* Too wide for a lane, and for the stage of a board of up to 32 members. */
void test_wide_elements(struct team *team)
{
    struct user_op user;
    user_op_create(&user, team->world, PLAIT_UINT8, team->size > 32 ? 66000 : 40000, NULL);
    for (size_t count = 0; count < 2; count++) {
        struct spec spec = team_draw_spec(team, ALLREDUCE, 0);
        spec.user = &user;
        spec.dtype = PLAIT_UINT8;
        spec.count = count;
        team_check(team, &spec);
    }
    CHECK_OK(plait_op_free(team->world, user.op));
}
