#include "launch.h"

#include "machine.h"
#include "support.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Launchers without PMIx count too: plait_init says what to do about them, whereas starting ranks
 * from each of their processes would run several benchmarks at once. */
bool launched(void)
{
    const char *slurm_tasks = getenv("SLURM_STEP_NUM_TASKS");

    return getenv("PMIX_RANK") || getenv("PMI_RANK") || getenv("TORCHELASTIC_RUN_ID") ||
           (slurm_tasks && strcmp(slurm_tasks, "1") != 0);
}

static size_t count_words(char *const *words)
{
    size_t count = 0;

    while (words[count])
        count++;
    return count;
}

__attribute__((noreturn)) static void execute(char *const *head, char *const *tail)
{
    size_t head_count = count_words(head);
    size_t tail_count = count_words(tail);
    char **words = allocate(head_count + tail_count + 1, sizeof *words);

    memcpy(words, head, head_count * sizeof *words);
    memcpy(words + head_count, tail, tail_count * sizeof *words);
    execvp(words[0], words);
    quit(EXIT_FAILURE,
         "cannot start %s: %s; put it on PATH, or start the benchmark under a launcher", words[0],
         strerror(errno));
}

static char *plait_command(void)
{
    char *command = getenv("PLAIT_COMMAND");

    return command ? command : "plait";
}

/* Variables that are set already win. */
static void configure_mpirun(bool crowded)
{
    const int keep = 0;

    /* All ranks are on this machine, so Open MPI need not poll any network. */
    setenv("OMPI_MCA_btl", "self,vader", keep);
    setenv("OMPI_MCA_oob_tcp_if_include", "lo", keep);
    /* Whoever asks for the benchmark as root, as is usual in a container, means it. */
    setenv("OMPI_ALLOW_RUN_AS_ROOT", "1", keep);
    setenv("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1", keep);
    /* Left to spin, a waiting rank would hold up the one that it waits for. */
    if (crowded)
        setenv("OMPI_MCA_mpi_yield_when_idle", "1", keep);
}

void launch_ranks(int ranks, bool against_mpi, char **arguments)
{
    char self[PATH_MAX] = "";
    char count[16];

    if (readlink("/proc/self/exe", self, sizeof self - 1) < 0)
        quit(EXIT_FAILURE, "cannot find this program through /proc: %s", strerror(errno));
    snprintf(count, sizeof count, "%d", ranks);
    if (!against_mpi)
        execute((char *[]){plait_command(), "run", "-n", count, self, NULL}, arguments);

    bool crowded = ranks > machine_usable_cores();
    configure_mpirun(crowded);
    if (crowded)
        execute(
            (char *[]){"mpirun", "--oversubscribe", "--bind-to", "none", "-n", count, self, NULL},
            arguments);
    execute((char *[]){"mpirun", "--bind-to", "core", "-n", count, self, NULL}, arguments);
}

void launch_with_mpi(char **arguments)
{
    /* These words make the `plait` command choose that build. If they are here, it had none. */
    for (char **word = arguments; word[0] && word[1]; word++)
        if (strcmp(word[0], "--against") == 0 && strcmp(word[1], "mpi") == 0)
            quit(EXIT_USAGE, "this program was built without MPI; install Open MPI's development "
                             "files and build plait again");
    execute((char *[]){plait_command(), "bench", "--against", "mpi", NULL}, arguments);
}
