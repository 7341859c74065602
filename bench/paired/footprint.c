/* What plait costs besides time. Each form prints one number.
 *
 *     footprint peer                    bytes for each peer that is never used
 *     plait run -n 32 footprint rank    bytes for each rank of a job that has done some work
 *     plait run -n 2 footprint wait     the fraction of a processor that a waiting rank uses
 */
#include "../support.h"

#include <plait/plait.h>

#include <errno.h>
#include <malloc.h>
#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* Memory comes in pages, so it takes many peers to resolve what one costs. */
enum { FEW_RANKS = 2, MANY_RANKS = 130, WORK_REPEATS = 20, WAIT_SECONDS = 2 };

#define WORK_BYTES MIB

static void insist(bool succeeded, const char *call)
{
    if (!succeeded)
        quit(EXIT_FAILURE, "%s failed: %s", call, strerror(errno));
}

static double kibibytes_after(const char *label, const char *line)
{
    return strncmp(line, label, strlen(label)) == 0 ? strtod(line + strlen(label), NULL) : 0;
}

/* Resident anonymous memory, and this process's proportion of the shared memory that it maps. */
static double resident_bytes(void)
{
    double kibibytes = 0;
    char line[256];

    malloc_trim(0);
    FILE *file = fopen("/proc/self/smaps_rollup", "r");
    if (!file)
        quit(EXIT_FAILURE, "cannot read /proc/self/smaps_rollup: %s", strerror(errno));
    while (fgets(line, sizeof line, file))
        kibibytes += kibibytes_after("Anonymous:", line) + kibibytes_after("Pss_Shmem:", line);
    fclose(file);
    return kibibytes * KIB;
}

/* Idle peers. The ranks are forked and meet through a file, so that the tables that a launcher's
 * library keeps about each rank are not taken for plait's. */

struct meeting {
    pthread_barrier_t barrier;
    int file;
    int ranks;
    double growth[MANY_RANKS];
};

struct member {
    struct meeting *meeting;
    int rank;
};

static int allgather(void *context, const void *mine, void *all, size_t bytes)
{
    const struct member *member = context;
    struct meeting *meeting = member->meeting;
    size_t total = bytes * (size_t)meeting->ranks;

    insist(pwrite(meeting->file, mine, bytes, (off_t)bytes * member->rank) == (ssize_t)bytes,
           "pwrite");
    pthread_barrier_wait(&meeting->barrier);
    insist(pread(meeting->file, all, total, 0) == (ssize_t)total, "pread");
    pthread_barrier_wait(&meeting->barrier);
    return 0;
}

static void join_and_idle(struct member member)
{
    struct meeting *meeting = member.meeting;
    plait_bootstrap bootstrap = {sizeof bootstrap, member.rank, meeting->ranks, allgather, &member};
    plait_world *world;

    pthread_barrier_wait(&meeting->barrier);
    double before = resident_bytes();
    must(plait_init_with(NULL, &bootstrap, &world));
    pthread_barrier_wait(&meeting->barrier);
    meeting->growth[member.rank] = resident_bytes() - before;
    pthread_barrier_wait(&meeting->barrier);
    must(plait_finalize(world, NULL));
}

static struct meeting *call_meeting(int ranks)
{
    pthread_barrierattr_t between_processes;
    struct meeting *meeting =
        mmap(NULL, sizeof *meeting, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

    insist(meeting != MAP_FAILED, "mmap");
    meeting->ranks = ranks;
    meeting->file = memfd_create("footprint", 0);
    insist(meeting->file >= 0, "memfd_create");
    pthread_barrierattr_init(&between_processes);
    pthread_barrierattr_setpshared(&between_processes, PTHREAD_PROCESS_SHARED);
    pthread_barrier_init(&meeting->barrier, &between_processes, (unsigned)ranks);
    return meeting;
}

static void fork_member(struct member member)
{
    pid_t child = fork();

    insist(child >= 0, "fork");
    if (child > 0)
        return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    join_and_idle(member);
    _exit(EXIT_SUCCESS);
}

static double mean_growth_over_init(int ranks)
{
    struct meeting *meeting = call_meeting(ranks);
    double total = 0;
    int status;

    for (int rank = 0; rank < ranks; rank++)
        fork_member((struct member){meeting, rank});
    while (wait(&status) > 0)
        if (status != 0)
            quit(EXIT_FAILURE, "one of %d ranks failed", ranks);
    for (int rank = 0; rank < ranks; rank++)
        total += meeting->growth[rank];
    close(meeting->file);
    munmap(meeting, sizeof *meeting);
    return total / ranks;
}

static void per_idle_peer(void)
{
    double few = mean_growth_over_init(FEW_RANKS);
    double many = mean_growth_over_init(MANY_RANKS);

    printf("%.0f\n", (many - few) / (MANY_RANKS - FEW_RANKS));
}

/* A working rank */

static void exchange(plait_group *group, const void *src, void *dst, size_t bytes, int distance)
{
    int rank = plait_rank(group);
    int ranks = plait_size(group);
    plait_request *request;

    must(plait_send(group, src, bytes, (rank + distance) % ranks, 0,
                    PLAIT_WITH(.request = &request)));
    must(plait_recv(group, dst, bytes, (rank + ranks - distance) % ranks, 0, NULL, NULL));
    must(plait_wait(request));
}

static void work(plait_group *group, const void *src, void *dst)
{
    size_t count = WORK_BYTES / sizeof(float);

    must(plait_barrier(group, NULL));
    must(plait_allreduce(group, src, dst, 2, PLAIT_FLOAT32, PLAIT_SUM, NULL));
    must(plait_allreduce(group, src, dst, count, PLAIT_FLOAT32, PLAIT_SUM, NULL));
    must(plait_broadcast(group, dst, count, PLAIT_FLOAT32, 0, NULL));
    must(plait_alltoall(group, src, dst, count / (size_t)plait_size(group), PLAIT_FLOAT32, NULL));
    exchange(group, src, dst, WORK_BYTES, 1);
    for (int distance = 1; distance < plait_size(group); distance++)
        exchange(group, src, dst, sizeof(double), distance);
}

static void per_rank(void)
{
    /* Written now, so that they are resident before the first reading. */
    void *src = memset(allocate(WORK_BYTES, 1), 1, WORK_BYTES);
    void *dst = memset(allocate(WORK_BYTES, 1), 1, WORK_BYTES);
    double before = resident_bytes();
    plait_world *world;

    must(plait_init(NULL, &world));
    plait_group *group = plait_world_group(world);
    for (int i = 0; i < WORK_REPEATS; i++)
        work(group, src, dst);
    must(plait_barrier(group, NULL));

    double growth = resident_bytes() - before;
    must(plait_allreduce(group, &growth, &growth, 1, PLAIT_FLOAT64, PLAIT_AVG, NULL));
    if (plait_rank(group) == 0)
        printf("%.0f\n", growth);
    must(plait_finalize(world, NULL));
    free(src);
    free(dst);
}

/* A waiting rank */

/* Of all the threads of the process. */
static double processor_seconds(void)
{
    struct timespec used;

    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    return (double)used.tv_sec + (double)used.tv_nsec * 1e-9;
}

static double busy_fraction(plait_group *group, bool in_collective)
{
    must(plait_barrier(group, NULL));

    int64_t start = clock_nanoseconds();
    double used = processor_seconds();
    if (plait_rank(group) != 0)
        sleep(WAIT_SECONDS);
    if (in_collective)
        must(plait_barrier(group, NULL));
    else
        exchange(group, NULL, NULL, 0, 1);
    return (processor_seconds() - used) / seconds_since(start);
}

static void while_waiting(void)
{
    plait_world *world;

    must(plait_init(NULL, &world));
    plait_group *group = plait_world_group(world);
    double in_receive = busy_fraction(group, false);
    double in_barrier = busy_fraction(group, true);
    if (plait_rank(group) == 0)
        printf("%.6f\n", fmax(in_receive, in_barrier));
    must(plait_finalize(world, NULL));
}

int main(int argc, char **argv)
{
    const char *form = argc == 2 ? argv[1] : "";

    if (strcmp(form, "peer") == 0)
        per_idle_peer();
    else if (strcmp(form, "rank") == 0)
        per_rank();
    else if (strcmp(form, "wait") == 0)
        while_waiting();
    else
        quit(EXIT_USAGE, "usage: footprint peer | rank | wait");
    return EXIT_SUCCESS;
}
