/* Runs each case in a process of its own. */
#include "harness.h"
#include "support/unit.h"

#include <fnmatch.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>

enum { SKIPPED = 77, STANDARD_SIGNALS = 32 };

/* cmocka's handlers would jump out of a crash, and go on to the next case in the same fork. */
static struct sigaction original_actions[STANDARD_SIGNALS];

pid_t fork_child(void)
{
    pid_t parent = getpid();
    fflush(NULL);
    pid_t child = fork();
    CHECK(child >= 0);
    if (child == 0 && (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent))
        _exit(EXIT_FAILURE);
    return child;
}

/* Half of the program's, so that a case that hangs is named and the others still run. */
static void limit_time(void)
{
    const char *whole = getenv("TEST_TIME_LIMIT");
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGXCPU};
    struct itimerspec limit = {.it_value.tv_sec = whole ? strtol(whole, NULL, 10) / 2 : 60};
    CHECK_EQUAL(timer_create(CLOCK_MONOTONIC, &event, &timer), 0);
    CHECK_EQUAL(timer_settime(timer, 0, &limit, NULL), 0);
}

static _Noreturn void become_case(const test_case *chosen)
{
    for (int number = 1; number < STANDARD_SIGNALS; number++)
        sigaction(number, &original_actions[number], NULL);
    limit_time();
    if (chosen->settings && strstr(chosen->settings, "cma="))
        need_shm("a network has no cross-memory attach to choose");
    if (chosen->alone)
        chosen->alone();
    else
        run_pair(chosen->paired, chosen->settings);
    exit(EXIT_SUCCESS);
}

static void run_case(void **state)
{
    int status;
    double start = now();
    pid_t child = fork_child();
    if (child == 0)
        become_case(*state);
    CHECK_EQUAL(waitpid(child, &status, 0), child);
    while (wait(NULL) > 0) { /* whatever it left behind is ours to collect, and ends with it */
    }

    if (now() - start >= 0.5)
        print_message("took %.1f s\n", now() - start);
    if (WIFSIGNALED(status))
        fail_msg("%s", WTERMSIG(status) == SIGXCPU ? "Out of time" : strsignal(WTERMSIG(status)));
    if (WEXITSTATUS(status) == SKIPPED)
        skip();
    if (WEXITSTATUS(status) != EXIT_SUCCESS)
        fail();
}

static bool is_chosen(const char *name, int argc, char **argv)
{
    for (int i = 1; i < argc; i++)
        if (fnmatch(argv[i], name, 0) == 0)
            return true;
    return argc < 2;
}

/* Or a list of cases in a script would shrink unnoticed as they are renamed. */
static void check_pattern_is_used(const char *pattern, const test_case *cases, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (fnmatch(pattern, cases[i].name, 0) == 0)
            return;
    FAIL("no case matches %s", pattern);
}

int run_cases_unloaded(const test_case *cases, size_t count, int argc, char **argv)
{
    struct CMUnitTest tests[64];
    size_t chosen = 0;
    CHECK(count <= COUNT(tests));
    for (int i = 1; i < argc; i++)
        check_pattern_is_used(argv[i], cases, count);
    for (size_t i = 0; i < count; i++)
        if (is_chosen(cases[i].name, argc, argv))
            tests[chosen++] = (struct CMUnitTest){
                .name = cases[i].name, .test_func = run_case, .initial_state = (void *)&cases[i]};
    for (int number = 1; number < STANDARD_SIGNALS; number++)
        sigaction(number, NULL, &original_actions[number]);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    return _cmocka_run_group_tests(argv[0], tests, chosen, NULL, NULL) ? EXIT_FAILURE : 0;
}

int run_cases(const test_case *cases, size_t count, int argc, char **argv)
{
    if (over_network())
        load_backend();
    return run_cases_unloaded(cases, count, argc, argv);
}
