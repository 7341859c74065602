/* The memory that collectives by messages work in. It comes from the worker's heap, which stays
 * registered with the NICs and which a node's other members read in place. A group holds it only
 * while a collective runs, so all the groups of a world share a few blocks. */
#ifndef PLAIT_COLLECTIVE_WORKSPACE_H
#define PLAIT_COLLECTIVE_WORKSPACE_H

#include <plait/group.h>

struct workspace {
    char *memory;
    size_t bytes;
};

enum { SPARE_WORKSPACES = 4 };

/* Makes it at least so large, and may move it. Returns false after failing the collective. */
bool workspace_reserve(plait_group *group, struct workspace *workspace, size_t bytes);
void workspace_return(plait_world *world, struct workspace *workspace);

#endif
