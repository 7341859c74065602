/* Two workers in one thread, joined by the backend in faulty.c. The first one sends. */
#ifndef TESTS_NET_COUPLE_H
#define TESTS_NET_COUPLE_H

#include "transport/harness/harness.h"

typedef struct couple {
    plait_key key;
    plait_worker *workers[2];
    plait_endpoint *peers[2]; /* each one's, for the other */
    unsigned peers_gone[2];
} couple;

/* For a worker with that backend, and these settings too. Valid until the next call. */
const char *over_faulty(const char *settings);

void couple_create(couple *both, const char *first_settings, const char *second_settings);
void couple_destroy(couple *both);
void couple_progress(couple *both);
plait_status couple_wait(couple *both, plait_request *request);
/* Passes a message, checks it if it arrives, and returns the receive's status. */
plait_status couple_pass(couple *both, size_t bytes);

plait_counters counters_of(plait_worker *worker);
plait_path path_of(plait_endpoint *endpoint);

#endif
