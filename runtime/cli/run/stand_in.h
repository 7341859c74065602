/* A PMIx server fails the fences of a client that it has lost, but waits for ever for one that
 * never came. So for a rank that exits without joining, a stand-in connects in its name and is
 * lost. */
#ifndef PLAIT_CLI_RUN_STAND_IN_H
#define PLAIT_CLI_RUN_STAND_IN_H

#include "cli/run/server.h"

/* Starts `plait stand-in` as a child, with a copy of `environment`. */
void stand_in_send(struct server *server, int rank, char *const *environment);

#endif
