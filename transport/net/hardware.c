/* Whether RDMA is worth asking the backends for, which takes them far longer to find out. */
#include "net/net.h"

#include <dirent.h>
#include <stdio.h>

static bool first_entry(const char *path, char name[HARDWARE_NAME_BYTES])
{
    DIR *folder = opendir(path);
    if (folder == NULL)
        return false;
    const struct dirent *entry;
    while ((entry = readdir(folder)) != NULL && entry->d_name[0] == '.') {
    }
    bool found = entry != NULL;
    if (found)
        snprintf(name, HARDWARE_NAME_BYTES, "%.*s", HARDWARE_NAME_BYTES - 1, entry->d_name);
    closedir(folder);
    return found;
}

/* The first class has InfiniBand, RoCE, EFA and Omni-Path; the second, Slingshot. */
bool hardware_find_rdma(char name[HARDWARE_NAME_BYTES])
{
    return first_entry("/sys/class/infiniband", name) || first_entry("/sys/class/cxi", name);
}
