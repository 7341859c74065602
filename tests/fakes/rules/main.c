/* Shows that each rule of the strict provider fires, and that it takes each liberty. */
#include "cases.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>

static _Noreturn void become(const strict_case *chosen, int log)
{
    dup2(log, STDERR_FILENO);
    signal(SIGABRT, SIG_DFL); /* libfabric may have loaded a library that catches it */
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    alarm(30);
    setenv("FI_STRICT_PERSONALITY", chosen->personality, 1);
    open_both();
    chosen->run();
    _exit(EXIT_SUCCESS);
}

static bool passes(const strict_case *chosen)
{
    char said[4096] = "", rule[64];
    int status, log = memfd_create("log", 0);
    pid_t child = fork();
    if (child == 0)
        become(chosen, log);
    CHECK_EQUAL(waitpid(child, &status, 0), child);
    CHECK(pread(log, said, sizeof said - 1, 0) >= 0);
    close(log);

    snprintf(rule, sizeof rule, "broken rule [%s]", chosen->rule ? chosen->rule : "");
    bool is_right = chosen->rule
                        ? WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT && strstr(said, rule)
                        : status == 0;
    fprintf(stderr, "%s: %s [%s]\n%s", is_right ? "ok" : "FAIL", chosen->name, chosen->personality,
            is_right ? "" : said);
    return is_right;
}

int main(void)
{
    char folder[4096];
    struct fi_info *offers, *hints = make_hints();
    int failures = 0;
    snprintf(folder, sizeof folder, "%s/tests/fakes/.libs", getenv("TEST_BUILD"));
    setenv("FI_PROVIDER_PATH", folder, 1);
    setenv("FI_PROVIDER", "strict", 1);
    CHECK_EQUAL(fi_getinfo(FI_VERSION(1, 17), NULL, NULL, 0, hints, &offers), 0);
    CHECK(strcmp(offers->domain_attr->name, "strict0") == 0);
    CHECK(strcmp(offers->next->domain_attr->name, "strict1") == 0);
    fi_freeinfo(offers);
    fi_freeinfo(hints);

    for (const strict_case *next = violations; next->name; next++)
        failures += !passes(next);
    for (const strict_case *next = liberties; next->name; next++)
        failures += !passes(next);
    return failures ? EXIT_FAILURE : EXIT_SUCCESS;
}
