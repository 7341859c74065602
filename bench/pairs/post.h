/* Mail between the conductor and the members, over the world. Nothing here waits.
 *
 * The link between the conductor's host and a member's is one of those under test. So each letter
 * also goes by way of a third host, and either copy may come first or never. */
#ifndef BENCH_PAIRS_POST_H
#define BENCH_PAIRS_POST_H

#include "letter.h"

#include <plait/group.h>

/* The job's hosts, numbered in the order of their first ranks. */
struct hosts {
    int count;
    int *of_rank;
    int *first_rank;
};

struct post;

struct post *post_open(plait_group *group);
/* After plait_finalize, which ends the post's requests. */
void post_close(struct post *post);
const struct hosts *post_hosts(const struct post *post);

/* Fills in `from`, and sends a copy. */
void post_send(struct post *post, struct letter *letter, size_t bytes);
/* Passes a letter on to all whose second copies come by way of this rank. */
void post_send_to_wards(struct post *post, struct letter *letter, size_t bytes);
/* Relays others' letters, and keeps ours for post_take. */
void post_sort(struct post *post);
/* The next letter that is later than any other from its writer, for the caller to free; or NULL. */
struct letter *post_take(struct post *post);

#endif
