/* Choosing an RDMA port from sysfs. To ask UCX, it would have to open every device. */
#include "ucx/open.h"

#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#define DEVICES "/sys/class/infiniband/"

enum { VALUE_BYTES = 64 };

/* Empty if there is none. */
static const char *read_value(const char *folder, const char *name, char value[VALUE_BYTES])
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    if (file == NULL || fgets(value, VALUE_BYTES, file) == NULL)
        value[0] = '\0';
    if (file != NULL)
        fclose(file);
    value[strcspn(value, "\n")] = '\0';
    return value;
}

/* False if the port, whose folder is DEVICES "name/ports/number", is not active. */
static bool read_port(const char *folder, struct rdma_port *port)
{
    char value[VALUE_BYTES];
    const char *name = folder + strlen(DEVICES);
    snprintf(port->device, sizeof port->device, "%.*s", (int)strcspn(name, "/"), name);
    port->number = (unsigned)strtoul(strrchr(folder, '/') + 1, NULL, 10);
    port->gigabits = strtoul(read_value(folder, "rate", value), NULL, 10);
    port->is_ethernet = strcmp(read_value(folder, "link_layer", value), "Ethernet") == 0;
    port->is_soft_roce = strcmp(read_value(folder, "../../node_desc", value), "rxe") == 0;
    return strcmp(read_value(folder, "state", value), "4: ACTIVE") == 0;
}

/* The list has names such as "mlx5_0", "mlx5_0:1" and "all", and "^" in front inverts it. */
static bool is_listed(const struct rdma_port *port, const char *list)
{
    char in_full[DEVICE_BYTES];
    snprintf(in_full, sizeof in_full, "%s:%u", port->device, port->number);
    const char *names[] = {port->device, in_full, "all"};
    bool inverts = list[0] == '^';
    for (list += inverts; *list != '\0'; list += strspn(list, ",")) {
        size_t length = strcspn(list, ",");
        for (size_t i = 0; i < ARRAY_LENGTH(names); i++)
            if (strlen(names[i]) == length && memcmp(names[i], list, length) == 0)
                return !inverts;
        list += length;
    }
    return inverts;
}

static bool choose_among(const char *list, struct rdma_port *best)
{
    glob_t folders;
    if (glob(DEVICES "*/ports/*", 0, NULL, &folders) != 0)
        return false;
    bool found = false;
    for (size_t i = 0; i < folders.gl_pathc; i++) {
        struct rdma_port port;
        if (read_port(folders.gl_pathv[i], &port) && is_listed(&port, list) &&
            (!found || port.gigabits > best->gigabits)) {
            *best = port;
            found = true;
        }
    }
    globfree(&folders);
    return found;
}

bool device_choose(plait_rail *rail, const char *device, struct rdma_port *best)
{
    const char *allowed = device != NULL ? device : getenv("UCX_NET_DEVICES");
    if (choose_among(allowed != NULL ? allowed : "all", best))
        return true;
    if (device != NULL)
        rail_explain(rail,
                     "there is no RDMA device %s with an active port; set `device` to one that "
                     "`ibv_devinfo` shows as PORT_ACTIVE",
                     device);
    else if (choose_among("all", best))
        rail_explain(rail, "UCX_NET_DEVICES=%s allows no active RDMA port; unset it, or add %s:%u",
                     allowed, best->device, best->number);
    else
        rail_explain(rail, "no RDMA device has an active port; see what `ibv_devinfo` shows");
    return false;
}
