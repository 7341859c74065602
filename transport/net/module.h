/* Backends as loadable modules. */
#ifndef PLAIT_NET_MODULE_H
#define PLAIT_NET_MODULE_H

#include <plait/backend.h>

/* `name` is "ofi", "ucx" or a path. The module stays loaded, since its libraries may have left
 * threads and hooks behind. */
bool module_load(const char *name, plait_backend *backend, char reason[PLAIT_RAIL_REASON_BYTES]);
/* The backend's `open`, with what it reports checked. */
plait_rail *module_open_rail(const plait_backend *backend, const plait_rail_params *params,
                             plait_rail_info *info, char reason[PLAIT_RAIL_REASON_BYTES]);

#endif
