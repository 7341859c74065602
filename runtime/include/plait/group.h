/* Groups: ordered sets of processes, each with its own messages and collectives. */
#ifndef PLAIT_GROUP_H
#define PLAIT_GROUP_H

#include <plait/path.h>
#include <plait/world.h>

PLAIT_BEGIN_DECLS

/* The caller's rank, and the number of members; -1 for NULL. */
PLAIT_API int plait_rank(const plait_group *group);
PLAIT_API int plait_size(const plait_group *group);

/* A member's rank in the world; -1 if there is no such member. */
PLAIT_API int plait_group_world_rank(const plait_group *group, int rank);
/* The name of a member's host, which lives as long as the world; NULL if there is no such member.
 */
PLAIT_API const char *plait_group_host(const plait_group *group, int rank);
/* Which way the caller's messages to a member go. Connections are made on first use, so this gives
 * PLAIT_ERR_PEER until a message has passed between the two, and again once the member has gone. */
PLAIT_API plait_status plait_group_path(plait_group *group, int rank, plait_path *path);

/* The listed members of `parent`, in that order. Only they call it, and it does not communicate:
 * each one's k-th group of the same members pairs with the others' k-th. */
PLAIT_API plait_status plait_group_create(plait_group *parent, const int *ranks, int count,
                                          plait_group **group);
/* The same members, with messages and collectives of their own. It does not communicate either:
 * each member's k-th duplicate of a group pairs with the others' k-th. */
PLAIT_API plait_status plait_group_duplicate(plait_group *parent, plait_group **group);

enum { PLAIT_NO_COLOR = -1 };

/* Collective. Members with the same colour, from 0, form a group, ordered by key and then by rank.
 * PLAIT_NO_COLOR gives NULL. */
PLAIT_API plait_status plait_group_split(plait_group *parent, int color, int key,
                                         plait_group **group, const plait_options *options);

/* Local. Pending operations still complete. */
PLAIT_API void plait_group_free(plait_group *group);

PLAIT_END_DECLS

#endif
