/* The messages of a group's running collective.
 *
 * An algorithm posts a round of them on a strand, and goes on when all have completed. Their label
 * follows from the signatures of this and every earlier collective, so a letter can only meet the
 * receive that was meant for it. A failure fails the collective, so the senders need not check.
 *
 * A view (hierarchy/hierarchy.h) may post too. Its letters are those of the whole group. */
#ifndef PLAIT_COLLECTIVE_NETWORK_LETTERS_H
#define PLAIT_COLLECTIVE_NETWORK_LETTERS_H

#include "collective/roles.h"

enum {
    STRANDS = 4,      /* sequences of rounds that go on side by side */
    MOST_LETTERS = 32 /* in one round */
};

void letter_send(plait_group *group, unsigned strand, int to, const void *data, size_t bytes);
/* A letter of another length is a mismatch. */
void letter_receive(plait_group *group, unsigned strand, int from, void *data, size_t bytes);

/* The same, outside any one collective. */
void letter_send_notice(plait_group *group, int to, const void *data, size_t bytes);
void letter_receive_notice(plait_group *group, int from, void *data, size_t bytes);

/* Whether all have completed. */
bool letters_settled(const plait_group *group);
bool letters_settled_on(const plait_group *group, unsigned strand);
/* Cancels them, and returns whether all have completed. */
bool letters_recall(plait_group *group);
/* The world rank of a member that one is waiting for, or -1. */
int letters_awaited(const plait_group *group);
/* Sends our record to the members that we are waiting for, once for each letter. */
void letters_audit(plait_group *group);

/* This member has finished the running collective, and word of that came after all that it sent.
 * So a letter to or from it that has not matched by now never will, which is a mismatch. */
void letters_call_in(plait_group *group, int rank);

/* Drops those that have come for a group that has failed, so that their senders get their credit
 * back. */
void letters_discard(plait_world *world, uint64_t group_id);

#endif
