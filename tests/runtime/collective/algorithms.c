/* Every algorithm that the library lists can be forced, and gives the right results. */
#include "suite.h"

static const char *forced;
static int times_run;

static bool ran_forced(struct team *team)
{
    const char *name = plait_group_last_algorithm(team->group);
    CHECK(name);
    const bool ran = strcmp(name, forced) == 0;
    times_run += ran;
    return ran;
}

static void check_with_user_op(struct team *team, struct spec spec)
{
    struct user_op user;
    user_op_create(&user, team->world, spec.dtype, 24, NULL);
    spec.user = &user;
    spec.count = spec.count / 8 + 1;
    team_check(team, &spec);
    CHECK_OK(plait_op_free(team->world, user.op));
}

/* From the largest down, so that it runs where it would never be chosen. */
static void exercise(struct team *team, enum kind kind)
{
    for (size_t bytes = team_affordable_bytes(team) / 2; bytes > 0;
         bytes /= team->effort > 1 ? 2 : 8) {
        struct spec spec = team_draw_spec(team, kind, 1 + bytes / 2 + team_draw(team, bytes));
        team_check(team, &spec);
        if (ran_forced(team) && kind_has(kind, REDUCES) && team_draw(team, 2))
            check_with_user_op(team, spec);
    }
}

static bool applies(struct team *team, enum kind kind, size_t bytes)
{
    const struct spec spec = team_draw_spec(team, kind, bytes);
    team_check(team, &spec);
    return ran_forced(team);
}

static void exercise_where_it_applies(struct team *team)
{
    CHECK(plait_group_last_algorithm(team->group) == NULL);
    for (enum kind kind = 0; kind < KINDS; kind++) {
        const bool small = applies(team, kind, 8), large = applies(team, kind, KIB);
        if (team_count(team, small || large) > 0)
            exercise(team, kind);
    }
}

/* Needs the whole world, on several hosts; its first ranks make groups within one. */
void test_algorithms(struct team *team)
{
    CHECK(!team_on_one_host(team) && plait_algorithm_name(0));
    for (size_t i = 0; (forced = plait_algorithm_name(i)); i++) {
        char settings[100];
        snprintf(settings, sizeof settings, "algorithm=%s", forced);
        struct team all = team_of_new_world(settings, team->effort);
        times_run = 0;
        for (int size = 1; size <= all.size; size++)
            team_run_part(&all, size, size > all.size / 2 && size % 2, exercise_where_it_applies);
        team_run_part(&all, 2, true, exercise_where_it_applies);
        team_run_part(&all, 4, true, exercise_where_it_applies);
        if (team_count(&all, times_run > 0) == 0)
            FAIL("the algorithm %s never ran", forced);
        team_finalize(&all);
    }
}
