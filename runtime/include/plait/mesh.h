/* Meshes: named, row-major grids of processes. They are immutable, and no function here
 * communicates. A member's index is its row-major place in the mesh. */
#ifndef PLAIT_MESH_H
#define PLAIT_MESH_H

#include <plait/group.h>

PLAIT_BEGIN_DECLS

typedef struct plait_mesh plait_mesh;

/* "dp=2,tp=4": distinct names, and sizes that multiply to the group's. Sizes given as `*` share the
 * rest evenly. */
PLAIT_API plait_status plait_mesh_create(plait_group *group, const char *shape, plait_mesh **mesh);

/* "dp=1,tp=0:4:2": an index removes its dimension, a range keeps it and counts from 0 again. In
 * begin:end:step each part is optional, and the end is exclusive and clamped. An empty range or an
 * outside index is PLAIT_ERR_RANGE; a negative number or a step of 0 is PLAIT_ERR_INVALID. The
 * caller need not be a member. */
PLAIT_API plait_status plait_mesh_slice(const plait_mesh *mesh, const char *selection,
                                        plait_mesh **slice);

PLAIT_API int plait_mesh_size(const plait_mesh *mesh);

/* The members that differ from the caller only along `dims` ("tp", "dp,tp"; NULL for all), ranked
 * with the first name most significant. Only those members call it: each one's k-th group of the
 * same members pairs with the others' k-th. */
PLAIT_API plait_status plait_mesh_group(const plait_mesh *mesh, const char *dims,
                                        plait_group **group);

PLAIT_API void plait_mesh_free(plait_mesh *mesh);

PLAIT_END_DECLS

#endif
