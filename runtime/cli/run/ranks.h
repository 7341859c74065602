/* The ranks' own processes. */
#ifndef PLAIT_CLI_RUN_RANKS_H
#define PLAIT_CLI_RUN_RANKS_H

#include "cli/run/binding.h"
#include "cli/run/job.h"
#include "cli/run/labels.h"
#include "cli/run/server.h"

/* In shared memory, so that a new rank can write here even where vfork is only a fork. */
struct rank {
    pid_t pid;      /* 0 once it is reaped; also the id of its process group */
    int exec_error; /* the errno, if the program could not be executed */
    bool suspect;   /* it was already exiting when the first failure was seen */
};

/* What a rank is made from. */
struct ranks_setup {
    const struct launch *launch;
    char **environment;
    struct binding binding;
    struct server server;
    struct labels *labels; /* NULL if ranks write to our own streams */
};

/* Dies on failure, but for a program that cannot be executed, whose rank exits. */
struct rank *ranks_start(struct ranks_setup *setup);
void ranks_free(struct rank *ranks, int count);

#endif
