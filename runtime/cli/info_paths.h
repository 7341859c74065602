#ifndef PLAIT_CLI_INFO_PATHS_H
#define PLAIT_CLI_INFO_PATHS_H

#include <stdbool.h>

/* Joins the launcher's job, and prints on rank 0. Returns the exit status. */
int print_paths(bool as_json);

#endif
