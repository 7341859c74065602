/* The ways to make a group, and how groups pair up, stay apart and end. */
#include "job.h"

#include <limits.h>

#define RANKS(...) (const int[]){__VA_ARGS__}, (int)LENGTH(((const int[]){__VA_ARGS__}))

static plait_group *listed(plait_group *parent, const int *ranks, int count)
{
    plait_group *group;
    CHECK_OK(plait_group_create(parent, ranks, count, &group));
    return group;
}

static plait_group *duplicate(plait_group *parent)
{
    plait_group *group;
    CHECK_OK(plait_group_duplicate(parent, &group));
    return group;
}

/* The group has these world ranks: by its own account, in a collective, and as senders. Frees it.
 */
static void has_members(plait_group *group, int me, const int *members, int count)
{
    int rank = plait_rank(group), gathered[6], heard;
    CHECK_EQUAL(plait_size(group), count);
    CHECK_EQUAL(members[rank], me);
    CHECK_OK(plait_allgather(group, &me, gathered, 1, PLAIT_INT32, NULL));
    for (int i = 0; i < count; i++) {
        CHECK_EQUAL(plait_group_world_rank(group, i), members[i]);
        CHECK_EQUAL(gathered[i], members[i]);
    }
    plait_request *send;
    plait_envelope envelope;
    int before = (rank + count - 1) % count;
    CHECK_OK(
        plait_send(group, &me, sizeof me, (rank + 1) % count, 5, PLAIT_WITH(.request = &send)));
    CHECK_OK(plait_recv(group, &heard, sizeof heard, PLAIT_ANY_RANK, 5, &envelope, NULL));
    CHECK_OK(plait_wait(send));
    check_envelope(&envelope, before, 5, sizeof me);
    CHECK_EQUAL(heard, members[before]);
    plait_group_free(group);
}

static void from_mesh_dimensions(plait_group *all, int me)
{
    plait_mesh *mesh;
    plait_group *row, *column, *transposed, *whole;
    CHECK_OK(plait_mesh_create(all, "y=2,x=3", &mesh));
    CHECK_OK(plait_mesh_group(mesh, "x", &row));
    CHECK_OK(plait_mesh_group(mesh, "y", &column));
    CHECK_OK(plait_mesh_group(mesh, "x,y", &transposed));
    CHECK_OK(plait_mesh_group(mesh, NULL, &whole));
    plait_mesh_free(mesh);
    has_members(row, me, RANKS(me / 3 * 3, me / 3 * 3 + 1, me / 3 * 3 + 2));
    has_members(column, me, RANKS(me % 3, me % 3 + 3));
    has_members(duplicate(transposed), me, RANKS(0, 3, 1, 4, 2, 5));
    has_members(transposed, me, RANKS(0, 3, 1, 4, 2, 5));
    has_members(whole, me, RANKS(0, 1, 2, 3, 4, 5));
}

static void from_a_list(plait_group *all, int me)
{
    has_members(listed(all, RANKS(me)), me, RANKS(me));
    has_members(listed(all, RANKS(5, 4, 3, 2, 1, 0)), me, RANKS(5, 4, 3, 2, 1, 0));
    if (me == 2 || me == 3)
        return;
    int ranks[] = {4, 0, 5, 1};
    plait_group *group = listed(all, ranks, 4);
    memset(ranks, 0, sizeof ranks); /* it is read only during the call */
    CHECK(strcmp(plait_group_host(group, 0), plait_group_host(all, 4)) == 0);
    if (me != 0)
        has_members(listed(group, RANKS(3, 0, 2)), me, RANKS(1, 4, 5));
    has_members(group, me, RANKS(4, 0, 5, 1));
}

static void by_colour_and_key(plait_group *all, int me)
{
    plait_group *group;
    CHECK_OK(plait_group_split(all, me % 2, -me, &group, NULL));
    has_members(group, me, RANKS(4 + me % 2, 2 + me % 2, me % 2));

    const int keys[] = {INT_MAX, 0, INT_MIN, 0, INT_MAX, -1};
    CHECK_OK(plait_group_split(all, INT_MAX, keys[me], &group, NULL));
    has_members(group, me, RANKS(2, 5, 1, 3, 0, 4));

    CHECK_OK(plait_group_split(all, me, 0, &group, NULL));
    has_members(group, me, RANKS(me));

    group = all;
    CHECK_OK(plait_group_split(all, me % 3 ? 7 : PLAIT_NO_COLOR, 0, &group, NULL));
    if (me % 3)
        has_members(group, me, RANKS(1, 2, 4, 5));
    else
        CHECK(group == NULL);
}

static void equal_keys_keep_the_parents_order(plait_group *all, int me)
{
    plait_group *parent = listed(all, RANKS(3, 5, 0, 4, 1, 2)), *group;
    CHECK_OK(plait_group_split(parent, me == 4, 9, &group, NULL));
    plait_group_free(parent);
    if (me == 4)
        has_members(group, me, RANKS(4));
    else
        has_members(group, me, RANKS(3, 5, 0, 1, 2));
}

/* Rank 0 starts both splits before the others start either, so they cannot have blocked. */
static void splits_with_requests(plait_group *all, int me)
{
    plait_group *parent = duplicate(all), *halves, *thirds;
    plait_request *requests[2];
    if (me != 0)
        hear(all, 0);
    CHECK_OK(plait_group_split(parent, me / 3, 0, &halves, PLAIT_WITH(.request = &requests[0])));
    CHECK_OK(plait_group_split(parent, me % 3, 0, &thirds, PLAIT_WITH(.request = &requests[1])));
    plait_group_free(parent);
    for (int other = 1; me == 0 && other < 6; other++)
        tell(all, other);
    CHECK_OK(plait_wait(requests[me % 2]));
    CHECK_OK(plait_wait(requests[1 - me % 2]));
    has_members(halves, me, RANKS(me / 3 * 3, me / 3 * 3 + 1, me / 3 * 3 + 2));
    has_members(thirds, me, RANKS(me % 3, me % 3 + 3));
}

/* A split finishes at different moments on different ranks, which must not change the pairing. */
static void a_pending_split_does_not_disturb_pairing(plait_group *all, int me)
{
    plait_group *split, *copy = NULL;
    plait_request *request;
    CHECK_OK(plait_group_split(all, 0, 0, &split, PLAIT_WITH(.request = &request)));
    if (me == 0) {
        copy = duplicate(all);
        for (int other = 1; other < 6; other++)
            tell(all, other);
    }
    CHECK_OK(plait_wait(request));
    if (me != 0) {
        hear(all, 0);
        copy = duplicate(all);
    }
    has_members(split, me, RANKS(0, 1, 2, 3, 4, 5));
    has_members(copy, me, RANKS(0, 1, 2, 3, 4, 5));
}

/* Each rank makes a different number of other groups between those that all share. */
static void the_kth_groups_pair_up(plait_group *all, int me)
{
    plait_group *shared[3];
    for (int k = 0; k < 3; k++) {
        for (int i = 0; i < me / 2 * (k + 1); i++)
            plait_group_free(listed(all, RANKS(me & ~1, me | 1)));
        shared[k] = listed(all, RANKS(2, 0, 1, 5, 4, 3));
    }
    int rank = plait_rank(shared[0]);
    plait_request *sends[3];
    int sent[3] = {0, 1, 2}, heard;
    for (int k = 0; k < 3; k++)
        CHECK_OK(plait_send(shared[k], &sent[k], sizeof *sent, (rank + 1) % 6, 0,
                            PLAIT_WITH(.request = &sends[k])));
    for (int k = 2; k >= 0; k--) {
        CHECK_OK(plait_recv(shared[k], &heard, sizeof heard, (rank + 5) % 6, 0, NULL, NULL));
        CHECK_EQUAL(heard, k);
        plait_group_free(shared[k]);
    }
    CHECK_OK(plait_wait_all(sends, 3, NULL));
}

static void a_mesh_pairs_with_a_list_of_the_same_members(plait_group *all, int me)
{
    plait_mesh *mesh;
    plait_group *group;
    CHECK_OK(plait_mesh_create(all, me < 3 ? "y=2,x=3" : "y=2,one=1,x=3", &mesh));
    if (me % 2)
        CHECK_OK(plait_mesh_group(mesh, me < 3 ? "x,y" : "x,one,y", &group));
    else
        group = listed(all, RANKS(0, 3, 1, 4, 2, 5));
    has_members(group, me, RANKS(0, 3, 1, 4, 2, 5));
    plait_mesh_free(mesh);
}

static void the_same_members_pair_whatever_their_parent(plait_group *all, int me)
{
    plait_group *backwards = listed(all, RANKS(5, 4, 3, 2, 1, 0));
    if (me == 1)
        has_members(listed(all, RANKS(1, 3)), me, RANKS(1, 3));
    else if (me == 3)
        has_members(listed(backwards, RANKS(4, 2)), me, RANKS(1, 3));
    plait_group_free(backwards);
}

static void messages_wait_for_their_group(plait_group *all, int me)
{
    if (me == 1) {
        plait_group *group = listed(all, RANKS(4, 1));
        void *small = pattern_from(group, SMALL, 1), *large = pattern_from(group, LARGE, 2);
        plait_request *sends[2];
        CHECK_OK(plait_send(group, small, SMALL, 0, 1, PLAIT_WITH(.request = &sends[0])));
        CHECK_OK(plait_send(group, large, LARGE, 0, 2, PLAIT_WITH(.request = &sends[1])));
        plait_group_free(group);
        tell(all, 4);
        CHECK_OK(plait_wait_all(sends, 2, NULL));
        free(small);
        free(large);
    } else if (me == 4) {
        hear(all, 1);
        CHECK(!has_message(all));
        plait_group *group = listed(all, RANKS(4, 1));
        recv_pattern(group, LARGE, 1, 2);
        recv_pattern(group, SMALL, 1, 1);
        plait_group_free(group);
    }
}

static void groups_keep_their_messages_apart(plait_group *all, int me)
{
    if (me > 1)
        return;
    plait_group *pair = listed(all, RANKS(0, 1));
    plait_group *groups[] = {pair, duplicate(pair), listed(all, RANKS(0, 1)),
                             listed(all, RANKS(1, 0))};
    plait_request *requests[LENGTH(groups)];
    size_t values[LENGTH(groups)];
    for (size_t i = 0; i < LENGTH(groups); i++) {
        size_t g = me == 0 ? i : LENGTH(groups) - 1 - i;
        const plait_options *later = PLAIT_WITH(.request = &requests[g]);
        values[g] = me == 0 ? g : SIZE_MAX;
        if (me == 0)
            CHECK_OK(plait_send(groups[g], &values[g], sizeof *values, 1 - plait_rank(groups[g]), 0,
                                later));
        else
            CHECK_OK(plait_recv(groups[g], &values[g], sizeof *values, PLAIT_ANY_RANK,
                                PLAIT_ANY_TAG, NULL, later));
    }
    CHECK_OK(plait_wait_all(requests, LENGTH(groups), NULL));
    for (size_t g = 0; g < LENGTH(groups); g++) {
        CHECK_EQUAL(values[g], g);
        plait_group_free(groups[g]);
    }
}

static void a_new_group_does_not_inherit_unread_messages(plait_group *all, int me)
{
    plait_group *old = duplicate(all);
    if (me == 0) {
        send_pattern(old, SMALL, 1, 1);
        tell(all, 1);
    } else if (me == 1) {
        hear(all, 0);
    }
    plait_group_free(old);
    plait_group *fresh = duplicate(all);
    CHECK(!has_message(fresh));
    plait_group_free(fresh);
}

static void wildcards_do_not_catch_collectives(plait_group *all, int me)
{
    plait_request *receive;
    int stray = 0, sum;
    CHECK_OK(plait_recv(all, &stray, sizeof stray, PLAIT_ANY_RANK, PLAIT_ANY_TAG, NULL,
                        PLAIT_WITH(.request = &receive)));
    CHECK_OK(plait_allreduce(all, &me, &sum, 1, PLAIT_INT32, PLAIT_SUM, NULL));
    CHECK_EQUAL(sum, 15);
    CHECK_OK(plait_cancel(receive));
    CHECK_STATUS(plait_wait(receive), PLAIT_ERR_CANCELED);
}

/* The wildcard's envelope needs the group's ranks after the group has been freed. */
static void operations_outlive_their_group(plait_group *all, int me)
{
    plait_group *group = listed(all, RANKS(1, 3, 0, 5, 2, 4));
    int rank = plait_rank(group), before = (rank + 5) % 6, sum;
    int sender = plait_group_world_rank(group, before);
    void *out = pattern_from(group, LARGE, 3), *in = zeroed(LARGE);
    plait_envelope envelope;
    plait_request *requests[3];
    CHECK_OK(plait_recv(group, in, LARGE, PLAIT_ANY_RANK, 3, &envelope,
                        PLAIT_WITH(.request = &requests[0])));
    if (me != 0)
        hear(all, me - 1);
    CHECK_OK(plait_send(group, out, LARGE, (rank + 1) % 6, 3, PLAIT_WITH(.request = &requests[1])));
    CHECK_OK(plait_allreduce(group, &me, &sum, 1, PLAIT_INT32, PLAIT_SUM,
                             PLAIT_WITH(.request = &requests[2])));
    plait_group_free(group);
    if (me != 5)
        tell(all, me + 1);
    CHECK_OK(plait_wait_all(requests, 3, NULL));
    check_envelope(&envelope, before, 3, LARGE);
    CHECK_PATTERN(in, LARGE, sender, 3);
    CHECK_EQUAL(sum, 15);
    free(out);
    free(in);
}

static void children_outlive_their_parents(plait_group *all, int me)
{
    plait_group *group = duplicate(all);
    for (int generation = 0; generation < 3; generation++) {
        plait_group *child = listed(group, RANKS(1, 2, 3, 4, 5, 0));
        plait_group_free(group);
        group = child;
    }
    has_members(group, me, RANKS(3, 4, 5, 0, 1, 2));
}

const struct test_case group_cases[] = {
    CASE(from_mesh_dimensions),
    CASE(from_a_list),
    CASE(by_colour_and_key),
    CASE(equal_keys_keep_the_parents_order),
    CASE(splits_with_requests),
    CASE(a_pending_split_does_not_disturb_pairing),
    CASE(the_kth_groups_pair_up),
    CASE(a_mesh_pairs_with_a_list_of_the_same_members),
    CASE(the_same_members_pair_whatever_their_parent),
    CASE(messages_wait_for_their_group),
    CASE(groups_keep_their_messages_apart),
    CASE(a_new_group_does_not_inherit_unread_messages),
    CASE(wildcards_do_not_catch_collectives),
    CASE(operations_outlive_their_group),
    CASE(children_outlive_their_parents),
    {0},
};
