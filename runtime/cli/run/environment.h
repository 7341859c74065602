/* The variables that ranks start with. A list is an array of NAME=VALUE that ends in NULL, with the
 * array and each string from malloc, as PMIx expects. */
#ifndef PLAIT_CLI_RUN_ENVIRONMENT_H
#define PLAIT_CLI_RUN_ENVIRONMENT_H

#include "cli/run/binding.h"
#include "cli/run/plan.h"

/* What all ranks share. Also clears this process's variables of any launcher around it. */
char **environment_of_job(void);

char **environment_of_rank(char *const *shared, const struct plan *plan,
                           const struct binding *binding, int rank);
/* Applies -x, which overrides everything else. */
void environment_override(char ***list, const struct plan *plan, int rank);

char **environment_copy(char *const *list);
void environment_free(char **list);

#endif
