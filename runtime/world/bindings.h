/* The different bindings that a host's ranks started with, which is all that placement needs from
 * the other ranks. They are kept as short as the machine allows: a word each, up to 64 processors.
 */
#ifndef PLAIT_WORLD_BINDINGS_H
#define PLAIT_WORLD_BINDINGS_H

#include <sched.h>
#include <stdbool.h>

struct bindings {
    unsigned long *words; /* `width` for each binding */
    size_t width;
    int count;
};

/* Finds the binding's index, and adds it if it is new. False without memory. */
bool bindings_add(struct bindings *bindings, const cpu_set_t *cpus, int *index);
/* "0,1,4", for the caller to free. NULL without memory. */
char *bindings_describe(const struct bindings *bindings, int index);
void bindings_destroy(struct bindings *bindings);

#endif
