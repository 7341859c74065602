/* What the bytes of a plait_address mean. */
#ifndef PLAIT_CORE_ADDRESS_H
#define PLAIT_CORE_ADDRESS_H

#include "core/environment.h"

#include <plait/layer.h>

#include <string.h>

struct address {
    uint32_t format;
    uint32_t checksum;
    uint64_t worker;  /* random */
    uint64_t machine; /* equal where processes can reach each other's local sockets */
    unsigned char unused[24];
};

_Static_assert(sizeof(struct address) == sizeof(plait_address), "an address is 48 bytes");

bool address_generate(const struct environment *environment, plait_address *address);
bool address_is_valid(const plait_address *address);

static inline struct address address_fields(const plait_address *address)
{
    struct address fields;
    memcpy(&fields, address, sizeof fields);
    return fields;
}

#endif
