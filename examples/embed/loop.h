/* The application's own event loop. The worker is one source of events, and signals are another. */
#ifndef EMBED_LOOP_H
#define EMBED_LOOP_H

#include <plait/transport.h>

typedef struct loop {
    plait_worker *worker;
    int epoll;
    int signals;
    bool stopped; /* set by a callback, or by SIGINT or SIGTERM */
} loop;

/* Takes over `worker`, and destroys it on closing. */
loop loop_open(plait_worker *worker);
void loop_run(loop *events);
void loop_close(loop *events);

/* Ends the program with plait's own explanation of a failure. */
void check(plait_status status);
/* An on_log callback. */
void print_log(void *context, plait_log_level level, const char *line);

#endif
