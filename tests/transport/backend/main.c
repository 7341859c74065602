/* The command line, and running each case in a process of its own. */
#include "checker.h"

#include <dlfcn.h>
#include <getopt.h>
#include <ifaddrs.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SKIPPED = 77, MISUSED = 2 };

static const struct test_case {
    const char *name;
    void (*run)(void);
    const char *shows;
} cases[] = {
    {"description", case_description, "the table and the rail's description are complete"},
    {"sizes", case_sizes, "packets of each size arrive whole and once"},
    {"flood", case_flood, "both sides start at once, and send as fast as they can"},
    {"busy", case_busy, "a frozen peer gives BUSY, holds up no other, and loses nothing"},
    {"late-partner", case_late_partner, "the first packet waits for a peer that is not running"},
    {"sleep", case_sleep, "an idle rail may sleep, and a packet wakes it"},
    {"replies", case_replies, "packets can be sent from within `received`"},
    {"offsets", case_offsets, "reads and writes move their bytes and no others"},
    {"memory-kinds", case_memory_kinds, "heap, stack, static, read-only and file-backed memory"},
    {"remap", case_remap, "new pages at an old address are the ones transferred"},
    {"many-transfers", case_many_transfers, "hundreds at once, started from within `transferred`"},
    {"stale-key", case_stale_key, "with --checks-keys: it fails, and the next transfer works"},
    {"frozen", case_frozen, "`disconnect` ends transfers to a stopped peer, and no others"},
    {"half-read", case_half_read, "the same for one that stops in the middle of its answer"},
    {"killed", case_killed, "the same for a peer that dies"},
    {"never-reached", case_never_reached, "the same for one that died before the first packet"},
    {"reconnect", case_reconnect, "an address is connected again, after and before `disconnect`"},
    {"successor", case_successor, "a new process takes the port of a dead one"},
    {"redial", case_redial, "a dead peer is not called over and over"},
    {"ports", case_ports, "the rail listens only on its interface, and within its range"},
    {"advertised", case_advertised, "peers come by the advertised address"},
    {"garbage", case_garbage, "a stranger's bytes on the rail's loopback port do no harm"},
};

static unsigned time_limit = 60;
static bool warms_up;

__attribute__((format(printf, 2, 0))) static void say(const char *kind, const char *format,
                                                      va_list arguments)
{
    char line[512];
    vsnprintf(line, sizeof line, format, arguments);
    fprintf(stderr, "    %s: %s\n", kind, line);
}

void fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    say(self.id == SUBJECT ? "wrong" : "wrong in a partner", format, arguments);
    va_end(arguments);
    _exit(1);
}

void skip(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    say("does not apply", format, arguments);
    va_end(arguments);
    _exit(SKIPPED);
}

__attribute__((noreturn)) static void usage(int status)
{
    FILE *out = status == 0 ? stdout : stderr;
    fputs("Usage: check-backend [OPTION...] MODULE [CASE...]\n"
          "  --provider NAME    --device NAME    --rdma    what to ask of `open`\n"
          "  --interface NAME   an IPv4 interface to use instead of lo\n"
          "  --checks-keys      the module refuses a key whose memory was deregistered\n"
          "  --warm-up          open a rail before forking, for a library that starts slowly\n"
          "  --thorough         every size, and more rounds\n"
          "  --time-limit S     for each case; 60 by default\n"
          "  --verbose          show all that the module logs\n"
          "Cases, all by default:\n",
          out);
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        fprintf(out, "  %-18s %s\n", cases[i].name, cases[i].shows);
    exit(status);
}

static void read_options(int argc, char **argv)
{
    static const struct option options[] = {
        {"provider", 1, NULL, 'p'},    {"device", 1, NULL, 'd'},   {"rdma", 0, NULL, 'r'},
        {"interface", 1, NULL, 'i'},   {"thorough", 0, NULL, 't'}, {"time-limit", 1, NULL, 'l'},
        {"checks-keys", 0, NULL, 'k'}, {"verbose", 0, NULL, 'v'},  {"help", 0, NULL, 'h'},
        {"warm-up", 0, NULL, 'w'},     {NULL, 0, NULL, 0}};
    self.params = (plait_rail_params){.size = sizeof self.params, .interface = "lo"};
    for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        if (option == 'p')
            self.params.provider = optarg;
        else if (option == 'd')
            self.params.device = optarg;
        else if (option == 'r')
            self.params.needs_rdma = true;
        else if (option == 'i')
            self.params.interface = optarg;
        else if (option == 't')
            self.is_thorough = true;
        else if (option == 'l')
            time_limit = (unsigned)strtoul(optarg, NULL, 10);
        else if (option == 'k')
            self.checks_keys = true;
        else if (option == 'w')
            warms_up = true;
        else if (option == 'v')
            self.is_verbose = true;
        else
            usage(option == 'h' ? 0 : MISUSED);
    }
    if (optind == argc)
        usage(MISUSED);
}

static void find_local_address(void)
{
    static struct sockaddr local;
    struct ifaddrs *all = NULL;
    REQUIRE(getifaddrs(&all) == 0, "cannot list the interfaces");
    for (const struct ifaddrs *one = all; one && !self.params.local; one = one->ifa_next) {
        if (strcmp(one->ifa_name, self.params.interface) == 0 && one->ifa_addr &&
            one->ifa_addr->sa_family == AF_INET) {
            local = *one->ifa_addr;
            self.params.local = &local;
        }
    }
    freeifaddrs(all);
    REQUIRE(self.params.local, "%s has no IPv4 address", self.params.interface);
}

/* Some libraries take over signals as they load. plait undoes that, and so must this. */
static void load(const char *path)
{
    struct sigaction before[SIGSYS];
    for (int number = 1; number < SIGSYS; number++)
        sigaction(number, NULL, &before[number]);
    void *module = dlopen(path, RTLD_NOW);
    REQUIRE(module, "%s", dlerror());
    for (int number = 1; number < SIGSYS; number++)
        sigaction(number, &before[number], NULL);

    const plait_backend *(*entry)(void) = NULL;
    *(void **)&entry = dlsym(module, "plait_backend_entry");
    REQUIRE(entry, "%s does not export plait_backend_entry", path);
    self.backend = entry();
    REQUIRE(self.backend && self.backend->size >= sizeof *self.backend, "the table is too short");
}

/* 0, 1 or SKIPPED. */
static int run(const struct test_case *one)
{

    uint64_t start = now_ms();
    fflush(stdout);
    pid_t pid = fork();
    REQUIRE(pid >= 0, "cannot fork");
    if (pid == 0) {
        alarm(time_limit);
        one->run();
        side_close();
        exit(0);
    }
    int status = 0;
    waitpid(pid, &status, 0);
    if (WIFSIGNALED(status))
        fprintf(stderr, "    wrong: %s\n",
                WTERMSIG(status) == SIGALRM ? "still waiting at the time limit"
                                            : strsignal(WTERMSIG(status)));
    int result = status == 0                                           ? 0
                 : WIFEXITED(status) && WEXITSTATUS(status) == SKIPPED ? SKIPPED
                                                                       : 1;
    const char *verdict = result == 0 ? "ok" : result == SKIPPED ? "skipped" : "FAILED";
    printf("%-8s%-16s%6.2f s\n", verdict, one->name, (double)(now_ms() - start) / 1000);
    return result;
}

static const struct test_case *case_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        if (strcmp(cases[i].name, name) == 0)
            return &cases[i];
    fprintf(stderr, "There is no case \"%s\".\n", name);
    usage(MISUSED);
}

int main(int argc, char **argv)
{
    read_options(argc, argv);
    find_local_address();
    load(argv[optind++]);
    if (warms_up) {
        side_open();
        side_close();
    }
    size_t named = (size_t)(argc - optind), passed = 0, failed = 0;
    size_t count = named ? named : COUNT_OF(cases);
    for (size_t i = 0; i < count; i++) {
        int result = run(named ? case_named(argv[(size_t)optind + i]) : &cases[i]);
        passed += result == 0;
        failed += result == 1;
    }
    printf("%zu passed, %zu failed, %zu skipped\n", passed, failed, count - passed - failed);
    return failed > 0;
}
