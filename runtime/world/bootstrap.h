/* How a process learns who it is: from a PMIx launcher, or from having none. */
#ifndef PLAIT_WORLD_BOOTSTRAP_H
#define PLAIT_WORLD_BOOTSTRAP_H

#include <plait/world.h>

/* Fills in rank, size and the allgather. The allgather reports its own failures with plait_fail.
 * A launcher that announces several ranks but offers no PMIx is an error that names the remedy. */
plait_status bootstrap_from_launcher(plait_bootstrap *bootstrap);

/* Asks the launcher, if there is one, to end every rank. May return. */
void bootstrap_abort_job(int exit_status, const char *message);

#endif
