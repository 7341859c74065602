#ifndef PLAIT_CLI_HOST_LIST_H
#define PLAIT_CLI_HOST_LIST_H

#include <stddef.h>

/* The names in the short form that Slurm takes, "login,node[001-127,130]", for the caller to free.
 * Sorts them. */
char *host_list(const char **names, size_t count);

#endif
