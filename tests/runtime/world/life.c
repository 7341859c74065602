/* The life of a world under any launcher: `life SCENE`. The scripts in this folder start it. */
#include "runtime/world/meet.h"
#include "support/random.h"

#include <pmix.h>

#include <dirent.h>
#include <signal.h>
#include <sys/wait.h>
#include <time.h>

static int rank_in(plait_world *world)
{
    return plait_rank(plait_world_group(world));
}

static void hello(void)
{
    plait_world *world;
    plait_status status = plait_init(NULL, &world);
    if (status != PLAIT_OK) {
        CHECK_STATUS(plait_init(NULL, &world), status);
        fprintf(stderr, "%s\n", plait_last_error());
        exit(3);
    }
    const char *announced = getenv("PMIX_RANK");
    CHECK_EQUAL(rank_in(world), announced ? strtol(announced, NULL, 10) : 0);
    printf("rank %d of %d\n", rank_in(world), plait_size(plait_world_group(world)));
    leave(world);
}

static int count_entries(const char *path)
{
    DIR *folder = opendir(path);
    CHECK(folder);
    int count = 0;
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

static void restart(void)
{
    leave(join());
    int descriptors = count_entries("/proc/self/fd");
    for (int round = 0; round < 3; round++)
        leave(join());
    CHECK_EQUAL(count_entries("/proc/self/fd"), descriptors);

    plait_world *first = join(), *second = join();
    leave(first);
    leave(second);
}

static void no_finalize(void)
{
    static plait_world *volatile kept; /* or LeakSanitizer objects */
    kept = join();
    CHECK(kept != NULL);
}

static void late(void)
{
    prng random = prng_seeded((uint64_t)getpid());
    nanosleep(&(struct timespec){.tv_nsec = (long)prng_below(&random, 300000000)}, NULL);
    hello();
}

/* The last rank aborts while the others are outside plait, where only the launcher can end them. */
static void abort_with(int status, const char *message)
{
    plait_world *world = join();
    if (rank_in(world) == plait_size(plait_world_group(world)) - 1)
        plait_abort(world, status, message);
    for (;;)
        pause();
}

static void abort_loudly(void)
{
    abort_with(7, "the mesh is tangled");
}

static void abort_with_zero(void)
{
    abort_with(0, NULL);
}

/* Rank 1 is killed; the others notice, and give up at once. */
static void crash(void)
{
    plait_world *world = join();
    if (rank_in(world) == 1)
        raise(SIGKILL);
    char byte;
    CHECK_STATUS(plait_recv(plait_world_group(world), &byte, 1, 1, 0, NULL, NULL), PLAIT_ERR_PEER);
    _exit(4);
}

static void deserted(void)
{
    plait_world *world;
    for (int attempt = 0; attempt < 2; attempt++)
        CHECK_ERROR(plait_init(NULL, &world), PLAIT_ERR_PEER, "has exited");
}

static void deserted_on_restart(void)
{
    hello();
    deserted();
}

struct signal_state {
    struct sigaction actions[NSIG];
    sigset_t mask;
};

static struct signal_state signal_state(void)
{
    struct signal_state state = {0};
    for (int signal = 1; signal < NSIG; signal++)
        sigaction(signal, NULL, &state.actions[signal]);
    pthread_sigmask(SIG_SETMASK, NULL, &state.mask);
    return state;
}

static void check_signal_state(const struct signal_state *before)
{
    struct signal_state now = signal_state();
    for (int signal = 1; signal < NSIG; signal++)
        if (now.actions[signal].sa_handler != before->actions[signal].sa_handler ||
            now.actions[signal].sa_flags != before->actions[signal].sa_flags ||
            sigismember(&now.mask, signal) != sigismember(&before->mask, signal))
            FAIL("signal %d is handled differently", signal);
}

static void signals(void)
{
    struct signal_state before = signal_state();
    plait_world *world = join();
    check_signal_state(&before);

    /* A thread of plait's or PMIx's that did not block this signal would die of it. */
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, SIGUSR2);
    pthread_sigmask(SIG_BLOCK, &one, NULL);
    kill(getpid(), SIGUSR2);
    CHECK_EQUAL(sigwaitinfo(&one, NULL), SIGUSR2);
    pthread_sigmask(SIG_UNBLOCK, &one, NULL);

    leave(world);
    check_signal_state(&before);
}

/* The child runs the exit handlers, which must leave its parent's job alone. */
static void forks(void)
{
    plait_world *world = join();
    pid_t child = fork();
    if (child == 0) {
        plait_world *other;
        if (getenv("PMIX_RANK"))
            CHECK_ERROR(plait_init(NULL, &other), PLAIT_ERR_UNSUPPORTED, "forked child");
        exit(0);
    }
    int status;
    CHECK_EQUAL(waitpid(child, &status, 0), child);
    CHECK_EQUAL(status, 0);
    leave(world);
    leave(join());
}

static void without_pmix(void)
{
    plait_world *world = join();
    CHECK_EQUAL(plait_size(plait_world_group(world)), 1);
    CHECK(!PMIx_Initialized());
    leave(world);
}

static const struct {
    const char *name;
    void (*play)(void);
} scenes[] = {
    {"hello", hello},     {"restart", restart},    {"no-finalize", no_finalize},
    {"late", late},       {"abort", abort_loudly}, {"abort-with-zero", abort_with_zero},
    {"crash", crash},     {"deserted", deserted},  {"deserted-on-restart", deserted_on_restart},
    {"signals", signals}, {"fork", forks},         {"without-pmix", without_pmix},
};

int main(int argc, char **argv)
{
    CHECK_EQUAL(argc, 2);
    for (size_t i = 0; i < sizeof scenes / sizeof *scenes; i++) {
        if (strcmp(argv[1], scenes[i].name) == 0) {
            scenes[i].play();
            return 0;
        }
    }
    FAIL("there is no scene '%s'", argv[1]);
}
