#include "core/address.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { ADDRESS_FORMAT = 0x31544c50 }; /* "PLT1" */

#define FNV_BASIS UINT64_C(0xcbf29ce484222325)

static uint64_t fnv1a(uint64_t hash, const void *bytes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        hash = (hash ^ ((const unsigned char *)bytes)[i]) * UINT64_C(0x100000001b3);
    return hash;
}

/* The running kernel and the network namespace, which is the scope of an abstract socket. */
static uint64_t identify_machine(void)
{
    char boot[64] = "";
    int fd = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
    if (fd < 0 || read(fd, boot, sizeof boot) <= 0)
        gethostname(boot, sizeof boot);
    if (fd >= 0)
        close(fd);
    struct stat network;
    ino_t namespace = stat("/proc/self/ns/net", &network) == 0 ? network.st_ino : 0;
    return fnv1a(fnv1a(FNV_BASIS, boot, sizeof boot), &namespace, sizeof namespace);
}

static uint32_t checksum_of(struct address fields)
{
    fields.checksum = 0;
    return (uint32_t)fnv1a(FNV_BASIS, &fields, sizeof fields);
}

bool address_generate(const struct environment *environment, plait_address *address)
{
    struct address fields = {.format = ADDRESS_FORMAT, .machine = identify_machine()};
    if (!environment->random(&fields.worker, sizeof fields.worker))
        return false;
    fields.checksum = checksum_of(fields);
    memcpy(address, &fields, sizeof fields);
    return true;
}

bool address_is_valid(const plait_address *address)
{
    struct address fields = address_fields(address);
    return fields.format == ADDRESS_FORMAT && fields.checksum == checksum_of(fields);
}

bool plait_address_same_machine(const plait_address *a, const plait_address *b)
{
    return address_fields(a).machine == address_fields(b).machine;
}
