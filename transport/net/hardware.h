/* Whether RDMA is worth asking the backends for, which takes them far longer to find out. */
#ifndef PLAIT_NET_HARDWARE_H
#define PLAIT_NET_HARDWARE_H

#include <stdbool.h>
#include <string.h>

#define DEVICE_CLASSES "/sys/class"

enum { HARDWARE_NAME_BYTES = 64 };

/* Whether the machine has an RDMA device. The name is of the one most likely to be its fabric, and
 * is the same on like machines, so that they come to the same backend. */
bool hardware_find_rdma(const char *classes, char name[HARDWARE_NAME_BYTES]);

static inline bool hardware_is_nvidias(const char *name)
{
    return strncmp(name, "mlx", 3) == 0;
}

#endif
