#include "card.h"

#include <err.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* mkstemp gives mode 0600, and after the rename a reader sees the whole card or none. */
void card_write(const char *path, const card *contact)
{
    char draft[PATH_MAX];
    snprintf(draft, sizeof draft, "%s.XXXXXX", path);
    int fd = mkstemp(draft);
    if (fd < 0 || write(fd, contact, sizeof *contact) != sizeof *contact || close(fd) < 0 ||
        rename(draft, path) < 0)
        err(EXIT_FAILURE, "cannot write %s", path);
}

card card_read(const char *path)
{
    struct stat file;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &file) < 0)
        err(EXIT_FAILURE, "cannot read %s", path);
    if (file.st_uid != geteuid() || (file.st_mode & (S_IRWXG | S_IRWXO)))
        errx(EXIT_FAILURE, "%s holds a key, so it must be yours alone (mode 0600)", path);

    card contact;
    if (read(fd, &contact, sizeof contact) != sizeof contact)
        errx(EXIT_FAILURE, "%s is not a contact card", path);
    close(fd);
    return contact;
}
