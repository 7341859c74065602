/* This process as a client of its launcher's PMIx server. */
#ifndef PLAIT_WORLD_PMIX_CLIENT_H
#define PLAIT_WORLD_PMIX_CLIENT_H

#include <plait/world.h>

/* Connects on the first call, and stays connected until the process exits. */
plait_status pmix_client_join(plait_bootstrap *bootstrap);

/* Does nothing in a process that has not joined, such as a forked child. */
void pmix_client_abort(int exit_status, const char *message);

#endif
