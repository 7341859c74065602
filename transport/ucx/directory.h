/* Finds what a message names by a number. A message never carries a pointer, so one that comes
 * late finds nothing. */
#ifndef PLAIT_UCX_DIRECTORY_H
#define PLAIT_UCX_DIRECTORY_H

#include "base/list.h"

enum { DIRECTORY_BUCKETS = 256 };

struct directory {
    struct list buckets[DIRECTORY_BUCKETS];
};

struct entry {
    struct list in_bucket;
    uint64_t number;
};

static inline void directory_init(struct directory *directory)
{
    for (size_t i = 0; i < DIRECTORY_BUCKETS; i++)
        list_init(&directory->buckets[i]);
}

static inline void directory_add(struct directory *directory, struct entry *entry, uint64_t number)
{
    entry->number = number;
    list_insert_after(&directory->buckets[number % DIRECTORY_BUCKETS], &entry->in_bucket);
}

static inline void directory_remove(struct entry *entry)
{
    list_remove(&entry->in_bucket);
}

/* The newest entry with this number, or NULL. */
static inline struct entry *directory_find(struct directory *directory, uint64_t number)
{
    list_for_each (node, &directory->buckets[number % DIRECTORY_BUCKETS]) {
        struct entry *entry = container_of(node, struct entry, in_bucket);
        if (entry->number == number)
            return entry;
    }
    return NULL;
}

#endif
