/* Two workers that reach each other through module.c and sockets.c, each with an application, and
 * a meddler between them. */
#ifndef TESTS_FUZZ_NETWORK_H
#define TESTS_FUZZ_NETWORK_H

#include "application.h"
#include "net/net.h"

struct network {
    struct input *input;
    struct application sides[2];
};

extern const plait_key network_key;

/* Spends the rest of the input on the applications, the fabric's moods, and `meddle`. */
void network_run(struct input *input, bool starts_connected, void (*meddle)(struct network *));

/* One side's part of the transport, and one of its links or NULL, as the input says. */
struct net *network_take_net(struct network *network);
struct net_link *network_take_link(struct network *network, const struct net *net);
/* One who knows the key has lied, so messages may no longer hold what was sent. */
void network_distrust(struct network *network);

#endif
