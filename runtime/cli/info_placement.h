/* `plait info --ranks`: what each of a machine's ranks would be given. */
#ifndef PLAIT_CLI_INFO_PLACEMENT_H
#define PLAIT_CLI_INFO_PLACEMENT_H

#include <stdbool.h>

/* Takes the options' values as they were typed, and dies of bad ones. `topology` may be NULL. */
void print_placement(const char *topology, const char *ranks, bool as_json);

#endif
