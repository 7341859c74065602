/* A backend in this process's memory, which stands in for whatever module is loaded. It keeps the
 * contract of plait/backend.h, and requires plait to keep it too. */
#ifndef TESTS_FUZZ_MODULE_H
#define TESTS_FUZZ_MODULE_H

#include "base/list.h"
#include "fuzz.h"

#include <plait/backend.h>

enum { MODULE_RAILS = 4, MODULE_PAYLOAD_BYTES = 4096 };

/* On its way to a rail. */
struct flight {
    struct list in_rail;
    size_t header_bytes, bytes;
    unsigned char header[PLAIT_RAIL_HEADER_BYTES];
    unsigned char *payload; /* from malloc */
};

struct plait_rail {
    const plait_rail_events *events; /* NULL while it is closed */
    struct list flights;
    struct list transfers;
    struct list peers;
    struct list memories;
    bool is_in_progress;
    bool fails_a_peer; /* in its next progress */
};

/* What the fuzzer may change at any time. */
enum mood {
    MOOD_BUSY = 1,
    MOOD_HOLDS_PACKETS = 2,
    MOOD_HOLDS_TRANSFERS = 4,
    MOOD_MISALIGNS = 8,
    MOOD_REVERSES = 16,
    MOOD_FAILS_CALLS = 32,
    MOOD_FAILS_TRANSFERS = 64
};

extern struct module {
    struct input *input; /* hears what is sent */
    plait_rail_registration registration;
    bool is_rdma;
    unsigned mood;
    uint64_t last_key;
    plait_rail rails[MODULE_RAILS];
} module;

/* Takes the payload. */
struct flight *module_launch(plait_rail *to, const void *header, void *payload, size_t bytes);
void module_drop(struct flight *flight);

#endif
