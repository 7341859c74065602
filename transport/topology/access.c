/* Whether this process may use an NVIDIA GPU. The PCI bus shows them all, but a scheduler's device
 * cgroup refuses the files of other jobs' GPUs, and a container lacks them. access(2) tells,
 * without waking the GPU as opening it would. Where nothing says otherwise, the answer is yes. */
#include "topology/machine.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { PATH_BYTES = 128 };

/* The driver's files may be made on first use, so one is missing only if others are there. */
static bool is_withheld(const char *path)
{
    if (access(path, R_OK | W_OK) == 0)
        return false;
    return errno == EPERM || errno == EACCES ||
           (errno == ENOENT && access("/dev/nvidiactl", F_OK) == 0);
}

/* The N of /dev/nvidiaN, or -1. */
static long nvidia_minor(const char *path)
{
    static const char key[] = "Device Minor:";
    FILE *file = fopen(path, "re");
    if (file == NULL)
        return -1;
    long minor = -1;
    for (char line[256]; minor < 0 && fgets(line, sizeof line, file) != NULL;)
        if (strncmp(line, key, strlen(key)) == 0)
            minor = strtol(line + strlen(key), NULL, 10);
    fclose(file);
    return minor;
}

bool may_use_nvidia_gpu(const char *address)
{
    char path[PATH_BYTES];
    snprintf(path, sizeof path, "/proc/driver/nvidia/gpus/%s/information", address);
    long minor = nvidia_minor(path);
    if (minor < 0) /* a container lists only its own */
        return access(path, F_OK) == 0 || access("/proc/driver/nvidia/gpus", F_OK) != 0;
    snprintf(path, sizeof path, "/dev/nvidia%ld", minor);
    return !is_withheld(path);
}
