#include "group/group.h"

plait_status plait_group_path(plait_group *group, int rank, plait_path *path)
{
    if (group == NULL || path == NULL)
        return plait_fail(group_worker(group), PLAIT_ERR_INVALID,
                          "%s: the group and the output must not be NULL", __func__);
    if (rank < 0 || rank >= group->size)
        return plait_fail(group_worker(group), PLAIT_ERR_INVALID,
                          "there is no path to rank %d: the group's ranks run from 0 to %d", rank,
                          group->size - 1);
    plait_endpoint *endpoint = group_endpoint(group, rank);
    return endpoint != NULL ? plait_endpoint_path(endpoint, path) : PLAIT_ERR_NOMEM;
}
