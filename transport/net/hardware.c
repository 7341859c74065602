#include "net/hardware.h"

#include <dirent.h>
#include <limits.h>
#include <stdio.h>

/* Beside an NVIDIA NIC, another is usually the board's own Ethernet. */
static bool outranks(const char *one, const char *other)
{
    if (hardware_is_nvidias(one) != hardware_is_nvidias(other))
        return hardware_is_nvidias(one);
    return strcmp(one, other) < 0;
}

static bool find_in(const char *classes, const char *class, char name[HARDWARE_NAME_BYTES])
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", classes, class);
    *name = '\0';
    DIR *folder = opendir(path);
    if (folder == NULL)
        return false;
    for (const struct dirent *entry; (entry = readdir(folder)) != NULL;)
        if (entry->d_name[0] != '.' && (*name == '\0' || outranks(entry->d_name, name)))
            snprintf(name, HARDWARE_NAME_BYTES, "%.*s", HARDWARE_NAME_BYTES - 1, entry->d_name);
    closedir(folder);
    return *name != '\0';
}

/* The first class has Slingshot; the second InfiniBand, RoCE, EFA and Omni-Path. */
bool hardware_find_rdma(const char *classes, char name[HARDWARE_NAME_BYTES])
{
    return find_in(classes, "cxi", name) || find_in(classes, "infiniband", name);
}
