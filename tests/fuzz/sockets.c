/* Keeps the network's lines inside this process, through the linker's --wrap. An IP socket becomes
 * a local one that is named after its port. So no address that the fuzzer makes up is ever dialed,
 * no port runs out, and what is sent has arrived when the call returns. */
#include "net/ip.h"

#include <stdio.h>
#include <sys/un.h>
#include <unistd.h>

int __real_socket(int family, int type, int protocol);
int __real_bind(int fd, const struct sockaddr *address, socklen_t length);
int __real_connect(int fd, const struct sockaddr *address, socklen_t length);

int __wrap_socket(int family, int type, int protocol);
int __wrap_bind(int fd, const struct sockaddr *address, socklen_t length);
int __wrap_connect(int fd, const struct sockaddr *address, socklen_t length);
int __wrap_getsockname(int fd, struct sockaddr *address, socklen_t *length);
bool __wrap_interface_find(const char *wanted, struct interface *found);

typedef int socket_call(int fd, const struct sockaddr *address, socklen_t length);

static int call_locally(socket_call *call, int fd, const struct sockaddr *address, socklen_t length)
{
    if (address->sa_family == AF_UNIX)
        return call(fd, address, length);
    /* The port is in the same place for IPv6. */
    unsigned port = ntohs(((const struct sockaddr_in *)address)->sin_port);
    struct sockaddr_un local = {.sun_family = AF_UNIX};
    snprintf(local.sun_path + 1, sizeof local.sun_path - 1, "plait-fuzz-%d-%u", getpid(), port);
    return call(fd, (const struct sockaddr *)&local, sizeof local);
}

int __wrap_socket(int family, int type, int protocol)
{
    (void)family;
    return __real_socket(AF_UNIX, type, protocol);
}

int __wrap_bind(int fd, const struct sockaddr *address, socklen_t length)
{
    return call_locally(__real_bind, fd, address, length);
}

int __wrap_connect(int fd, const struct sockaddr *address, socklen_t length)
{
    return call_locally(__real_connect, fd, address, length);
}

/* The caller passes in what it has bound, and `ports` is set, so that is the answer. */
int __wrap_getsockname(int fd, struct sockaddr *address, socklen_t *length)
{
    (void)fd;
    (void)address;
    (void)length;
    return 0;
}

bool __wrap_interface_find(const char *wanted, struct interface *found)
{
    snprintf(found->name, sizeof found->name, "%s", wanted != NULL ? wanted : "lo");
    found->ip = in6addr_loopback;
    return true;
}
