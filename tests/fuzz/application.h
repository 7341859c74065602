/* A program that uses a worker rightly, in whatever order the input says, while a target plays its
 * peers. Each buffer is freed when its operation completes, so ASan sees any later touch. */
#ifndef TESTS_FUZZ_APPLICATION_H
#define TESTS_FUZZ_APPLICATION_H

#include "core/environment.h"
#include "fuzz.h"

enum { PEERS = 2, OPERATIONS = 8, EXPOSURES = 2, MOST_BYTES = 1 << 20 };

struct operation {
    struct application *application; /* NULL while the slot is free */
    plait_request *request;
    bool has_callback;
    bool in_heap;
    bool is_receive;
    unsigned char *memory;
    plait_region region; /* of no dimensions if the memory is contiguous */
    size_t bytes;
    plait_envelope *envelope;
};

struct exposure {
    struct application *application;
    void *memory; /* NULL unless it is exposed */
    bool in_heap;
    bool is_dropping;
    plait_window window;
};

struct application {
    struct input *input;
    plait_worker *worker;
    plait_endpoint *peers[PEERS]; /* the target sets them; NULL once closed */
    bool checks_data; /* its peer is an application too, and nobody has forged a message */
    struct operation operations[OPERATIONS];
    struct exposure exposures[EXPOSURES];
    const struct exposure *targets; /* what it reads and writes: at first, the names of its own */
};

/* Creates the worker, without a key, on a clock that only the input and sleeping move. */
void application_start(struct application *application, struct input *input, const char *settings);
/* Starts or cancels an operation, makes progress, lets time pass, or the like. */
void application_act(struct application *application, unsigned choice);
/* All workers share the clock. */
void application_wait(nanoseconds time);
/* Destroys the worker. Every operation must have completed, once. */
void application_end(struct application *application);

void *application_allocate(struct application *application, size_t bytes, bool in_heap);
void application_free(struct application *application, void *memory, bool in_heap);

/* windows.c */
void application_expose(struct application *application);
void application_drop(struct application *application);
/* Once the worker has gone. */
void application_forget_windows(struct application *application);

#endif
