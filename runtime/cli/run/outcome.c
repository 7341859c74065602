#include "cli/run/outcome.h"

#include "cli/cli.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

struct outcome outcome_of_rank(int rank, int wait_status, int exec_error)
{
    if (exec_error)
        return (struct outcome){OUTCOME_NOT_STARTED, rank, exec_error};
    if (WIFSIGNALED(wait_status))
        return (struct outcome){OUTCOME_KILLED, rank, WTERMSIG(wait_status)};
    int status = WEXITSTATUS(wait_status);
    return (struct outcome){status ? OUTCOME_EXITED : OUTCOME_SUCCESS, rank, status};
}

static bool is_crash(struct outcome outcome)
{
    return outcome.kind == OUTCOME_KILLED && outcome.code != SIGABRT && outcome.code != SIGPIPE;
}

bool outcome_explains(struct outcome cause, struct outcome effect)
{
    return is_crash(cause) && !is_crash(effect) && effect.kind != OUTCOME_INTERRUPTED &&
           effect.kind != OUTCOME_NOT_STARTED && cause.rank != effect.rank;
}

int outcome_status(struct outcome outcome)
{
    switch (outcome.kind) {
    case OUTCOME_KILLED:
    case OUTCOME_INTERRUPTED:
        return EXIT_SIGNAL_BASE + outcome.code;
    case OUTCOME_NOT_STARTED:
        return outcome.code == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_EXECUTE;
    default:
        /* Only the low byte of a status survives, and a failure must not turn into 0. */
        return outcome.code && !(outcome.code & 0xff) ? EXIT_FAILURE : outcome.code & 0xff;
    }
}

static void report_not_started(struct outcome outcome, const char *program)
{
    if (outcome.code == ENOENT && !strchr(program, '/') && access(program, X_OK) == 0)
        complain("cannot run '%s', which is not on PATH; did you mean './%s'?", program, program);
    else
        complain("cannot run '%s': %s", program, strerror(outcome.code));
}

/* "rank 3 (./solver on host1)" */
static char *name_rank(const struct plan *plan, int rank)
{
    const char *program = plan_program_of(plan, rank)->argv[0];
    if (!plan->pretends_hosts)
        return format_text("rank %d (%s)", rank, program);
    char *host = plan_host_name(plan, plan_host_of(plan, rank));
    char *name = format_text("rank %d (%s on %s)", rank, program, host);
    free(host);
    return name;
}

void outcome_report(struct outcome outcome, const struct plan *plan)
{
    char *rank = name_rank(plan, outcome.rank);
    switch (outcome.kind) {
    case OUTCOME_SUCCESS:
        break;
    case OUTCOME_EXITED:
        complain("%s exited with status %d", rank, outcome.code);
        break;
    case OUTCOME_KILLED:
        complain("%s was killed by signal %d (%s)", rank, outcome.code, strsignal(outcome.code));
        break;
    case OUTCOME_ABORTED:
        complain("%s aborted the job with status %d", rank, outcome.code);
        break;
    case OUTCOME_NOT_STARTED:
        report_not_started(outcome, plan_program_of(plan, outcome.rank)->argv[0]);
        break;
    case OUTCOME_INTERRUPTED:
        complain("the job was stopped by signal %d (%s)", outcome.code, strsignal(outcome.code));
        break;
    }
    free(rank);
}
