/* The messages of a group's running collective.
 *
 * An algorithm posts a round of them, and is stepped again when all have completed. Their context
 * follows from the signatures of this and every earlier collective, so a letter can only meet the
 * receive that was meant for it. A failure fails the collective, so the senders need not check. */
#ifndef PLAIT_COLLECTIVE_NETWORK_LETTERS_H
#define PLAIT_COLLECTIVE_NETWORK_LETTERS_H

#include "collective/roles.h"

enum { MOST_LETTERS = 32 }; /* in one round */

/* A reduction takes its vector in segments, so that its buffers fit in about this much. */
enum { WORK_BYTES = 2 << 20 };

/* How many elements a segment of `bytes` has. A user's element may be larger, and is not split. */
static inline size_t segment_count(size_t bytes, size_t element)
{
    return bytes > element ? bytes / element : 1;
}

/* Counting round the group, either way. */
static inline int rank_after(const plait_group *group, int rank, int64_t distance)
{
    return (int)((rank + distance % group->size + group->size) % group->size);
}

void letter_send(plait_group *group, int to, const void *data, size_t bytes);
/* A letter of another length is a mismatch. */
void letter_receive(plait_group *group, int from, void *data, size_t bytes);

/* The same, outside any one collective's context. */
void letter_send_notice(plait_group *group, int to, const void *data, size_t bytes);
void letter_receive_notice(plait_group *group, int from, void *data, size_t bytes);

/* Whether all have completed. */
bool letters_settled(const plait_group *group);
/* Cancels them, and returns whether all have completed. */
bool letters_recall(plait_group *group);
/* A member that one is waiting for, or -1. */
int letters_awaited(const plait_group *group);
/* Sends our record to the members that we have waited for too long. */
void letters_audit(plait_group *group, bool sleeping);

/* This member has finished the running collective, and word of that came after all that it sent.
 * So a letter to or from it that has not matched by now never will, which is a mismatch. */
void letters_call_in(plait_group *group, int rank);

/* The step of an algorithm that goes in rounds. `round` posts the next one's letters, counting
 * `phase` from 0, or returns false if the collective is complete. */
enum step letters_step(struct collective *collective, bool (*round)(struct collective *collective));

#endif
