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

/* What is the same for every new process. */
struct nursery {
    pid_t supervisor;
    int no_input;
    /* A pipe that holds the ranks back until all exist. PMIx accepts connections without
     * close-on-exec, so a rank forked later would inherit those of the earlier ones. */
    int gate[2];
};

struct newborn {
    char **argv;
    char **environment;
    int streams[3];
};

/* Other threads may have held locks at the fork, so this only makes system calls. */
static void become_rank(const struct nursery *nursery, const struct newborn *newborn,
                        const sigset_t *mask, struct rank *self)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setpgid(0, 0);
    for (int stream = 0; stream < 3; stream++)
        dup2(newborn->streams[stream], stream);
    close(nursery->gate[1]);
    char go;
    if (read(nursery->gate[0], &go, 1) != 1 || getppid() != nursery->supervisor)
        _exit(EXIT_FAILURE);

    sigprocmask(SIG_SETMASK, mask, NULL);
    environ = newborn->environment; /* rather than execvpe, so that -x PATH counts */
    execvp(newborn->argv[0], newborn->argv);
    self->exec_error = errno;
    _exit(errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_EXECUTE);
}

static struct newborn prepare(struct ranks_setup *setup, const struct nursery *nursery, int rank)
{
    const struct plan *plan = &setup->launch->plan;
    struct newborn newborn = {
        .argv = plan_program_of(plan, rank)->argv,
        .environment = environment_of_rank(setup->environment, plan, &setup->binding, rank),
        .streams = {rank == 0 && setup->launch->has_input ? STDIN_FILENO : nursery->no_input}};
    server_admit(&setup->server, rank, &newborn.environment);
    environment_override(&newborn.environment, plan, rank);
    for (int stream = STDOUT_FILENO; stream <= STDERR_FILENO; stream++)
        newborn.streams[stream] = setup->labels ? labels_open(setup->labels, rank, stream) : stream;
    return newborn;
}

static void start_rank(struct ranks_setup *setup, const struct nursery *nursery, int rank,
                       struct rank *record)
{
    struct newborn newborn = prepare(setup, nursery, rank);
    pid_t pid = fork();
    if (pid == 0)
        become_rank(nursery, &newborn, &setup->launch->rank_mask, record);
    if (pid < 0)
        die(EXIT_FAILURE, "cannot start rank %d: %s; check 'ulimit -u' and free memory", rank,
            strerror(errno));
    record->pid = pid;
    setpgid(pid, pid); /* on both sides, as either may run first */
    binding_apply(&setup->binding, rank, pid);
    environment_free(newborn.environment);
    if (setup->labels) {
        close(newborn.streams[STDOUT_FILENO]);
        close(newborn.streams[STDERR_FILENO]);
    }
}

/* A byte for each rank. A gate that closes without them means that the start has failed. */
static void open_gate(const struct nursery *nursery, size_t count)
{
    char *tickets = allocated(calloc(count, 1));
    if (write(nursery->gate[1], tickets, count) != (ssize_t)count)
        die(EXIT_FAILURE, "cannot start the job: %s", strerror(errno));
    free(tickets);
}

struct rank *ranks_start(struct ranks_setup *setup)
{
    int count = setup->launch->plan.ranks;
    struct rank *ranks = mmap(NULL, (size_t)count * sizeof *ranks, PROT_READ | PROT_WRITE,
                              MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    struct nursery nursery = {.supervisor = getpid(),
                              .no_input = open("/dev/null", O_RDONLY | O_CLOEXEC)};
    if (ranks == MAP_FAILED || nursery.no_input < 0 || pipe2(nursery.gate, O_CLOEXEC) != 0)
        die(EXIT_FAILURE, "cannot start the job: %s", strerror(errno));

    for (int rank = 0; rank < count; rank++)
        start_rank(setup, &nursery, rank, &ranks[rank]);
    if (setup->labels)
        labels_start(setup->labels);
    open_gate(&nursery, (size_t)count);
    close(nursery.gate[0]);
    close(nursery.gate[1]);
    close(nursery.no_input);
    return ranks;
}

void ranks_free(struct rank *ranks, int count)
{
    munmap(ranks, (size_t)count * sizeof *ranks);
}
