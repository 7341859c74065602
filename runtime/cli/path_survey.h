/* One rank's part in `plait info --paths`: it passes a message each way with some ranks, and notes
 * how that went. Nothing here waits for a silent rank beyond the time that it is given. */
#ifndef PLAIT_CLI_PATH_SURVEY_H
#define PLAIT_CLI_PATH_SURVEY_H

#include <plait/group.h>

#include <jansson.h>

/* Hosts are numbered in the order of their first ranks. */
struct layout {
    plait_group *group;
    int rank;
    int ranks;
    int hosts;
    int *host_of;  /* by rank */
    int *local_of; /* by rank: its place on its host */
    const char **host_names;
};

void layout_read(struct layout *layout, plait_group *group);
void layout_release(struct layout *layout);

/* Each rank tries those with its own place on the other hosts, which shows every rank's NICs
 * without connecting all with all. A host's first two ranks try each other as well.
 *
 * Returns an array of {"path": ..., "ranks": [...]} and {"reason": ..., "ranks": [...]}. */
json_t *survey_paths(const struct layout *layout, double timeout);

/* For polling. */
double seconds_now(void);
void nap(void);

#endif
