/* Loading a backend and letting it go leaves the process's signals as they were. */
#include "harness/harness.h"

#include <signal.h>
#include <sys/wait.h>

typedef struct signal_state {
    struct sigaction actions[NSIG];
    sigset_t blocked;
} signal_state;

static void read_signal_state(signal_state *state)
{
    memset(state, 0, sizeof *state);
    sigprocmask(SIG_BLOCK, NULL, &state->blocked);
    for (int number = 1; number < NSIG; number++)
        sigaction(number, NULL, &state->actions[number]);
}

static void check_unchanged(const signal_state *before, const char *when)
{
    signal_state after;
    read_signal_state(&after);
    for (int number = 1; number < NSIG; number++) {
        if (before->actions[number].sa_handler != after.actions[number].sa_handler)
            FAIL("the handler of signal %d has changed %s", number, when);
        CHECK_EQUAL(sigismember(&after.blocked, number), sigismember(&before->blocked, number));
    }
}

static volatile sig_atomic_t interrupts;

static void count_interrupt(int number)
{
    (void)number;
    interrupts++;
}

static void signal_dispositions_stay_as_they_were(void)
{
    signal_state before;
    signal(SIGINT, count_interrupt);
    signal(SIGHUP, SIG_IGN);
    read_signal_state(&before);
    for (int round = 0; round < 2; round++) {
        crowd all = crowd_create(2, NULL);
        check_unchanged(&before, "by creating a worker");
        crowd_pass(&all, 0, 1, LARGE);
        CHECK_OK(plait_worker_start_thread(all.workers[0]));
        check_unchanged(&before, "by using it");
        crowd_destroy(&all);
        check_unchanged(&before, "by destroying it");
    }
    raise(SIGINT);
    CHECK_EQUAL(interrupts, 1);
}

/* A library that unloads might put back the handler that it found when it was loaded. */
static void a_handler_set_meanwhile_outlives_the_worker(void)
{
    signal_state before;
    crowd all = crowd_create(1, NULL);
    signal(SIGINT, count_interrupt);
    signal(SIGHUP, count_interrupt);
    read_signal_state(&before);
    crowd_destroy(&all);
    check_unchanged(&before, "by destroying a worker");
}

static void a_signal_still_ends_the_process_afterwards(void)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < COUNT(numbers); i++)
        signal(numbers[i], SIG_DFL);
    load_backend();
    for (size_t i = 0; i < COUNT(numbers); i++) {
        int status;
        pid_t child = fork_child();
        if (child == 0)
            _exit(raise(numbers[i]));
        CHECK_EQUAL(waitpid(child, &status, 0), child);
        CHECK(WIFSIGNALED(status) && WTERMSIG(status) == numbers[i]);
    }
}

int main(int argc, char **argv)
{
    static const test_case cases[] = {
        ALONE(signal_dispositions_stay_as_they_were),
        ALONE(a_handler_set_meanwhile_outlives_the_worker),
        ALONE(a_signal_still_ends_the_process_afterwards),
    };
    return run_cases_unloaded(cases, COUNT(cases), argc, argv);
}
