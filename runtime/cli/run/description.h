/* The job in PMIx's terms: its size, its programs, and which rank is on which host. */
#ifndef PLAIT_CLI_RUN_DESCRIPTION_H
#define PLAIT_CLI_RUN_DESCRIPTION_H

#include "cli/run/plan.h"

#include <pmix_common.h>

/* An array of pmix_info_t, for the caller to destruct. Needs a running server; dies on failure. */
pmix_data_array_t describe_job(const char *name, const struct plan *plan, const char *folder);

#endif
