#include "loop.h"

#include <err.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/signalfd.h>
#include <unistd.h>

static int open_stop_signals(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGINT);
    sigaddset(&set, SIGTERM);
    sigprocmask(SIG_BLOCK, &set, NULL);
    return signalfd(-1, &set, SFD_CLOEXEC);
}

static void watch(const loop *events, int fd)
{
    struct epoll_event event = {.events = EPOLLIN, .data.fd = fd};
    if (epoll_ctl(events->epoll, EPOLL_CTL_ADD, fd, &event) < 0)
        err(EXIT_FAILURE, "cannot set up the event loop");
}

loop loop_open(plait_worker *worker)
{
    loop events = {
        .worker = worker,
        .epoll = epoll_create1(EPOLL_CLOEXEC),
        .signals = open_stop_signals(),
    };
    watch(&events, events.signals);
    watch(&events, plait_worker_fd(worker));
    return events;
}

/* Peers signal the descriptor only while the worker is armed, so a busy one costs them nothing. */
static void sleep_until_event(loop *events)
{
    struct epoll_event ready[2];
    int count = epoll_wait(events->epoll, ready, 2, plait_worker_arm(events->worker));
    for (int i = 0; i < count; i++)
        if (ready[i].data.fd == events->signals)
            events->stopped = true;
}

void loop_run(loop *events)
{
    while (!events->stopped)
        if (plait_worker_progress(events->worker) == 0) /* every callback runs in here */
            sleep_until_event(events);
}

void loop_close(loop *events)
{
    close(events->epoll);
    close(events->signals);
    check(plait_worker_destroy(events->worker, PLAIT_WITH(.timeout = 5)));
}

void check(plait_status status)
{
    if (status != PLAIT_OK)
        errx(EXIT_FAILURE, "%s", plait_last_error());
}

void print_log(void *context, plait_log_level level, const char *line)
{
    (void)context;
    warnx("[%s] %s", level <= PLAIT_LOG_WARN ? "problem" : "note", line);
}
