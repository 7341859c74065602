/* The conformance suite of the collectives, as one rank of a job.
 *
 *     conformance EFFORT CASE[:SIZE,...]...
 *
 * A case runs on the whole world, or on a sub-group of each size. A size with an `s` after it
 * scatters the members in any order. One like 3+1+2 says how many come from each host. TEST_SEED
 * explores other draws. */
#include "suite.h"

#include <time.h>

#define CASE(name)                                                                                 \
    {                                                                                              \
#name, test_##name                                                                         \
    }

static const struct {
    const char *name;
    test_case *run;
} cases[] = {
    CASE(forms),
    CASE(random),
    CASE(types),
    CASE(counts),
    CASE(megabytes),
    CASE(user_ops),
    CASE(wide_elements),
    CASE(same_bits),
    CASE(half_accumulation),
    CASE(algorithms),
    CASE(choices),
    CASE(outstanding),
    CASE(overlapping),
    CASE(threads),
    CASE(freed_while_pending),
    CASE(mismatch),
    CASE(mismatch_long_ago),
    CASE(timeout),
    CASE(cancel),
    CASE(cancel_race),
    CASE(killed_before),
    CASE(killed_while_awaited),
    CASE(killed_midway),
    CASE(left_before),
    CASE(left_while_awaited),
    CASE(refusals),
    CASE(group_churn),
    CASE(running_ahead),
    CASE(long_reductions),
    CASE(segments),
    CASE(beyond_4_gib),
};

static test_case *find_case(const char *name, size_t length)
{
    for (size_t i = 0; i < LENGTH(cases); i++)
        if (strlen(cases[i].name) == length && strncmp(cases[i].name, name, length) == 0)
            return cases[i].run;
    FAIL("there is no case %s", name);
}

/* Returns the rest of the text. */
static const char *run_size(struct team *team, const char *text, test_case *test)
{
    char *rest;
    const int size = (int)strtol(text, &rest, 10);
    if (*rest == '+')
        return team_run_layout(team, text, test);
    CHECK(size >= 1 && size <= team->size);
    team_run_part(team, size, *rest == 's', test);
    return rest + (*rest == 's');
}

static void run_case(struct team *team, const char *text)
{
    const char *sizes = strchrnul(text, ':');
    test_case *test = find_case(text, (size_t)(sizes - text));
    if (!*sizes)
        test(team);
    while (*sizes)
        sizes = run_size(team, sizes + 1, test);
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

int main(int argc, char **argv)
{
    CHECK(argc >= 3);
    struct team team = team_of_new_world(NULL, (int)strtol(argv[1], NULL, 10));
    for (int i = 2; i < argc; i++) {
        const double start = now();
        run_case(&team, argv[i]);
        CHECK_OK(plait_barrier(team.group, NULL));
        if (team.rank == 0)
            printf("passed %s in %.2f s\n", argv[i], now() - start);
        fflush(stdout);
    }
    team_finalize(&team);
    return 0;
}
