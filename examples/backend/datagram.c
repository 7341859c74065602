/* A whole backend, to start yours from. Its "fabric" is local datagram sockets, and its "RDMA" is
 * cross-memory attach, so it works only within one machine.
 *
 *     cc -shared -fPIC -D_GNU_SOURCE -o datagram.so datagram.c $(pkg-config --cflags
 * plait-transport) PLAIT_TRANSPORT=$PWD/datagram.so plait run -n 2 ./program
 */
#include <plait/backend.h>

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <unistd.h>

enum { PAYLOAD_BYTES = 16 << 10, TRANSFER_BYTES = 1 << 20, MOST_UNREPORTED = 16 };

struct address {
    pid_t process;
    socklen_t length;
    struct sockaddr_un socket;
};

struct plait_rail {
    const plait_rail_events *events;
    int socket;
    int error; /* of the last call that failed */
    /* A transfer is over within its call, but only `progress` may say so. */
    unsigned unreported_count;
    struct ending {
        void *token;
        int error;
    } unreported[MOST_UNREPORTED];
    char packet[PLAIT_RAIL_HEADER_BYTES + PAYLOAD_BYTES];
};

/* A socket each, or one peer that does not read would hold up the rest. */
struct plait_rail_peer {
    plait_rail *rail;
    int socket;
    pid_t process;
};

static int make_socket(void)
{
    return socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

static void close_rail(plait_rail *rail)
{
    if (rail->socket >= 0)
        close(rail->socket);
    free(rail);
}

/* Binding with no name has the kernel choose one. */
static bool find_address(int socket, struct address *address)
{
    struct sockaddr *name = (struct sockaddr *)&address->socket;
    memset(address, 0, sizeof *address);
    address->process = getpid();
    address->length = sizeof address->socket;
    name->sa_family = AF_UNIX;
    return bind(socket, name, sizeof name->sa_family) == 0 &&
           getsockname(socket, name, &address->length) == 0;
}

static plait_rail *open_rail(const plait_rail_params *params, plait_rail_info *info,
                             char reason[PLAIT_RAIL_REASON_BYTES])
{
    snprintf(reason, PLAIT_RAIL_REASON_BYTES, "it drives no RDMA hardware");
    if (params->needs_rdma)
        return NULL;
    struct address address;
    plait_rail *rail = calloc(1, sizeof *rail);
    if (rail == NULL || (rail->socket = make_socket()) < 0 ||
        !find_address(rail->socket, &address)) {
        snprintf(reason, PLAIT_RAIL_REASON_BYTES, "cannot make a socket: %s", strerror(errno));
        if (rail != NULL)
            close_rail(rail);
        return NULL;
    }
    rail->events = params->events;
    info->provider = "unix";
    info->device = "local";
    info->registration = PLAIT_RAIL_CHEAP;
    info->payload_bytes = info->eager_bytes = PAYLOAD_BYTES;
    info->transfer_bytes = TRANSFER_BYTES;
    info->fd = rail->socket;
    info->address_bytes = sizeof address;
    memcpy(info->address, &address, sizeof address);
    return rail;
}

static const char *last_failure(plait_rail *rail)
{
    return strerror(rail->error);
}

/* Peers */

static void disconnect_peer(plait_rail_peer *peer)
{
    if (peer->socket >= 0)
        close(peer->socket);
    free(peer);
}

static plait_rail_peer *connect_peer(plait_rail *rail, const void *bytes, size_t count, void *token)
{
    (void)token; /* for `failed`, which a rail needs only if its sends can fail after the call */
    struct address address;
    plait_rail_peer *peer = count == sizeof address ? malloc(sizeof *peer) : NULL;
    if (peer == NULL) {
        rail->error = count == sizeof address ? ENOMEM : EINVAL;
        return NULL;
    }
    memcpy(&address, bytes, sizeof address);
    *peer = (plait_rail_peer){rail, make_socket(), address.process};
    if (peer->socket >= 0 &&
        connect(peer->socket, (struct sockaddr *)&address.socket, address.length) == 0)
        return peer;
    rail->error = errno;
    disconnect_peer(peer);
    return NULL;
}

/* Packets */

static plait_rail_result send_packet(plait_rail_peer *peer, const void *header, const void *payload,
                                     size_t bytes)
{
    struct iovec parts[] = {{(void *)header, PLAIT_RAIL_HEADER_BYTES}, {(void *)payload, bytes}};
    if (writev(peer->socket, parts, 2) >= 0)
        return PLAIT_RAIL_OK;
    peer->rail->error = errno;
    return errno == EAGAIN ? PLAIT_RAIL_BUSY : PLAIT_RAIL_FAILED;
}

static unsigned progress(plait_rail *rail)
{
    const plait_rail_events *events = rail->events;
    unsigned count = 0;
    for (; rail->unreported_count > 0; count++) {
        struct ending ending = rail->unreported[--rail->unreported_count];
        events->transferred(ending.token, ending.error != 0 ? strerror(ending.error) : NULL);
    }
    ssize_t bytes = recv(rail->socket, rail->packet, sizeof rail->packet, 0);
    if (bytes < 0)
        return count;
    size_t header = bytes < PLAIT_RAIL_HEADER_BYTES ? (size_t)bytes : PLAIT_RAIL_HEADER_BYTES;
    events->received(events->context, rail->packet, header, rail->packet + header,
                     (size_t)bytes - header);
    return count + 1;
}

static int arm(plait_rail *rail)
{
    return rail->unreported_count > 0 ? 0 : -1;
}

/* Memory. The kernel needs no registration, so any handle that is not NULL will do. */

static plait_rail_memory *register_memory(plait_rail *rail, const plait_rail_range *range,
                                          plait_rail_key *key)
{
    (void)range;
    key->bytes = 0;
    return (plait_rail_memory *)rail;
}

static void deregister_memory(plait_rail *rail, plait_rail_memory *memory)
{
    (void)rail;
    (void)memory;
}

static plait_rail_result transfer(plait_rail_peer *peer, const plait_rail_transfer *wanted)
{
    plait_rail *rail = peer->rail;
    if (rail->unreported_count == MOST_UNREPORTED)
        return PLAIT_RAIL_BUSY;
    struct iovec local = {wanted->local, wanted->bytes};
    struct iovec remote = {(void *)(uintptr_t)wanted->address, wanted->bytes};
    ssize_t moved = (wanted->writes ? process_vm_writev : process_vm_readv)(peer->process, &local,
                                                                            1, &remote, 1, 0);
    int error = moved < 0 ? errno : (size_t)moved < wanted->bytes ? EFAULT : 0;
    rail->unreported[rail->unreported_count++] = (struct ending){wanted->token, error};
    return PLAIT_RAIL_OK;
}

const plait_backend *plait_backend_entry(void)
{
    static const plait_backend backend = {.size = sizeof backend,
                                          .name = "datagram",
                                          .open = open_rail,
                                          .close = close_rail,
                                          .last_failure = last_failure,
                                          .connect = connect_peer,
                                          .disconnect = disconnect_peer,
                                          .send = send_packet,
                                          .progress = progress,
                                          .arm = arm,
                                          .register_memory = register_memory,
                                          .deregister_memory = deregister_memory,
                                          .transfer = transfer};
    return &backend;
}
