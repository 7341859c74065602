#include "cli/run/ranks.h"

#include "cli/cli.h"
#include "cli/run/environment.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

struct newborn {
    const struct launch *launch;
    pid_t supervisor;
    char **argv;
    char **environment;
    int streams[3];
    struct rank *record;
};

/* Runs in the supervisor's memory, so it only makes system calls. */
__attribute__((noreturn)) static void become_rank(const struct newborn *newborn)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != newborn->supervisor)
        _exit(EXIT_FAILURE);
    setpgid(0, 0);
    for (int stream = 0; stream < 3; stream++)
        dup2(newborn->streams[stream], stream);
    descriptors_close_others(&newborn->launch->inheritance);
    sigprocmask(SIG_SETMASK, &newborn->launch->rank_mask, NULL);
    execvpe(newborn->argv[0], newborn->argv, newborn->environment);
    newborn->record->exec_error = errno;
    _exit(EXIT_CANNOT_EXECUTE);
}

/* fork would cost more than all else that the supervisor does for a rank, and posix_spawn cannot
 * tie a child's life to its parent's. */
static pid_t spawn(const struct newborn *newborn)
{
    pid_t pid = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
    if (pid == 0)
        become_rank(newborn); /* NOLINT(clang-analyzer-unix.Vfork) */
    return pid;
}

static struct newborn prepare(struct ranks_setup *setup, int rank)
{
    const struct plan *plan = &setup->launch->plan;
    struct newborn newborn = {
        .launch = setup->launch,
        .supervisor = getpid(),
        .argv = plan_program_of(plan, rank)->argv,
        .environment = environment_of_rank(setup->environment, plan, &setup->binding, rank),
        .streams = {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}};
    server_admit(&setup->server, rank);
    server_show_way(&setup->server, rank, &newborn.environment);
    environment_override(&newborn.environment, plan, rank);
    return newborn;
}

static void start_rank(struct ranks_setup *setup, struct newborn *newborn, int rank)
{
    for (int stream = STDOUT_FILENO; setup->labels && stream <= STDERR_FILENO; stream++)
        newborn->streams[stream] = labels_open(setup->labels, rank, stream);
    binding_enter(&setup->binding, rank);
    newborn->record->pid = spawn(newborn);
    if (newborn->record->pid < 0)
        die(EXIT_FAILURE, "cannot start rank %d: %s; check 'ulimit -u' and free memory", rank,
            strerror(errno));
    for (int stream = STDOUT_FILENO; setup->labels && stream <= STDERR_FILENO; stream++)
        close(newborn->streams[stream]);
    environment_free(newborn->environment);
}

struct rank *ranks_start(struct ranks_setup *setup)
{
    int count = setup->launch->plan.ranks;
    struct rank *ranks = mmap(NULL, (size_t)count * sizeof *ranks, PROT_READ | PROT_WRITE,
                              MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    int no_input = open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (ranks == MAP_FAILED || no_input < 0)
        die(EXIT_FAILURE, "cannot start the job: %s", strerror(errno));

    /* All are admitted first, while the server has nothing else to do. */
    struct newborn *newborns = allocated(calloc((size_t)count, sizeof *newborns));
    for (int rank = 0; rank < count; rank++) {
        newborns[rank] = prepare(setup, rank);
        newborns[rank].record = &ranks[rank];
        if (rank > 0 || !setup->launch->has_input)
            newborns[rank].streams[STDIN_FILENO] = no_input;
    }
    for (int rank = 0; rank < count; rank++)
        start_rank(setup, &newborns[rank], rank);
    binding_leave(&setup->binding);
    if (setup->labels)
        labels_start(setup->labels);
    free(newborns);
    close(no_input);
    return ranks;
}

void ranks_free(struct rank *ranks, int count)
{
    munmap(ranks, (size_t)count * sizeof *ranks);
}
