/* A contact card: all that it takes to reach a worker, kept in a file. */
#ifndef EMBED_CARD_H
#define EMBED_CARD_H

#include <plait/transport.h>

typedef struct card {
    plait_address address;
    plait_key key;
} card;

/* The key is a secret, so the file is its owner's alone. Both end the program on failure. */
void card_write(const char *path, const card *contact);
card card_read(const char *path);

#endif
