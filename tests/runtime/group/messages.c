/* Sending, receiving and probing. */
#include "job.h"

#include <limits.h>

static const size_t sizes[] = {0, 1, SMALL, 57, 1000, 8193, 70001, LARGE};

static void every_size_arrives(plait_group *all, int me)
{
    for (int i = 0; i < (int)LENGTH(sizes); i++) {
        if (me != 0)
            recv_pattern(all, sizes[i], me - 1, INT_MAX - i);
        send_pattern(all, sizes[i], (me + 1) % 3, INT_MAX - i);
        if (me == 0)
            recv_pattern(all, sizes[i], 2, INT_MAX - i);
    }
}

static void a_rank_can_send_to_itself(plait_group *all, int me)
{
    for (int i = 0; i < (int)LENGTH(sizes); i++) {
        void *out = pattern_from(all, sizes[i], i), *in = zeroed(sizes[i]);
        plait_request *request;
        CHECK_OK(plait_send(all, out, sizes[i], me, i, PLAIT_WITH(.request = &request)));
        recv_pattern(all, sizes[i], me, i);
        CHECK_OK(plait_wait(request));

        CHECK_OK(plait_recv(all, in, sizes[i], me, i, NULL, PLAIT_WITH(.request = &request)));
        CHECK_OK(plait_send(all, out, sizes[i], me, i, PLAIT_WITH(.flags = PLAIT_SYNCHRONOUS)));
        CHECK_OK(plait_wait(request));
        CHECK_PATTERN(in, sizes[i], me, (uint64_t)i);
        free(out);
        free(in);
    }
}

enum { STREAM = 150, LONGEST = 70001, TAGS = 3 };

/* The same on every rank. */
static void describe(int sender, int number, int *tag, size_t *bytes)
{
    prng random = prng_seeded((uint64_t)sender * STREAM + (uint64_t)number);
    *tag = (int)prng_below(&random, TAGS);
    *bytes = sizes[prng_below(&random, LENGTH(sizes) - 1)];
}

static void send_stream(plait_group *all, int me)
{
    plait_request *requests[STREAM];
    void *data[STREAM];
    for (int n = 0; n < STREAM; n++) {
        int tag;
        size_t bytes;
        describe(me, n, &tag, &bytes);
        data[n] = pattern_from(all, bytes, n);
        CHECK_OK(plait_send(all, data[n], bytes, 0, tag, PLAIT_WITH(.request = &requests[n])));
    }
    CHECK_OK(plait_wait_all(requests, STREAM, NULL));
    for (int n = 0; n < STREAM; n++)
        free(data[n]);
}

/* The sender's first message with the tag that has not been taken, or STREAM. */
static int oldest(const bool *taken, int sender, int wanted)
{
    for (int n = 0; n < STREAM; n++) {
        int tag;
        size_t bytes;
        describe(sender, n, &tag, &bytes);
        if (!taken[n] && (wanted == PLAIT_ANY_TAG || wanted == tag))
            return n;
    }
    return STREAM;
}

static void recv_streams(plait_group *all)
{
    prng random = prng_seeded(4);
    bool taken[3][STREAM] = {0};
    void *data = zeroed(LONGEST);
    for (int left = 2 * STREAM; left > 0;) {
        int from = 1 + (int)prng_below(&random, 2);
        int wanted = (int)prng_below(&random, TAGS + 1) - 1, tag;
        if (oldest(taken[from], from, wanted) == STREAM)
            continue;
        plait_envelope envelope;
        size_t bytes;
        bool anyone = prng_below(&random, 2);
        CHECK_OK(plait_recv(all, data, LONGEST, anyone ? PLAIT_ANY_RANK : from, wanted, &envelope,
                            NULL));
        CHECK(envelope.rank == from || (anyone && envelope.rank == 3 - from));
        int n = oldest(taken[envelope.rank], envelope.rank, wanted);
        CHECK(n < STREAM);
        describe(envelope.rank, n, &tag, &bytes);
        check_envelope(&envelope, envelope.rank, tag, bytes);
        CHECK_PATTERN(data, bytes, envelope.rank, (uint64_t)n);
        taken[envelope.rank][n] = true;
        left--;
    }
    free(data);
}

static void any_receive_takes_a_senders_oldest_match(plait_group *all, int me)
{
    if (me == 0)
        recv_streams(all);
    else
        send_stream(all, me);
}

static void a_message_takes_the_oldest_matching_receive(plait_group *all, int me)
{
    const int from[] = {1, PLAIT_ANY_RANK, 1, PLAIT_ANY_RANK, 1};
    const int tag[] = {7, 7, PLAIT_ANY_TAG, PLAIT_ANY_TAG, 7};
    int values[LENGTH(from)];
    plait_request *requests[LENGTH(from)];
    if (me == 0) {
        for (size_t i = 0; i < LENGTH(from); i++)
            CHECK_OK(plait_recv(all, &values[i], sizeof *values, from[i], tag[i], NULL,
                                PLAIT_WITH(.request = &requests[i])));
        tell(all, 1);
        CHECK_OK(plait_wait_all(requests, LENGTH(from), NULL));
        for (size_t i = 0; i < LENGTH(from); i++)
            CHECK_EQUAL(values[i], i);
    } else if (me == 1) {
        hear(all, 0);
        for (int i = 0; i < (int)LENGTH(from); i++)
            CHECK_OK(plait_send(all, &i, sizeof i, 0, 7, NULL));
    }
}

static void no_rank_does_nothing(plait_group *all, int me)
{
    int value = me;
    plait_region region = {.size = sizeof region, .base = &value, .block = sizeof value};
    plait_envelope envelopes[4];
    plait_request *requests[2];
    memset(envelopes, 1, sizeof envelopes);
    CHECK_OK(plait_send(all, &value, sizeof value, PLAIT_NO_RANK, 1,
                        PLAIT_WITH(.flags = PLAIT_SYNCHRONOUS)));
    CHECK_OK(plait_send_region(all, &region, PLAIT_NO_RANK, 1, PLAIT_WITH(.request = requests)));
    CHECK_OK(plait_recv(all, &value, sizeof value, PLAIT_NO_RANK, 1, &envelopes[0], NULL));
    CHECK_OK(plait_recv(all, &value, sizeof value, PLAIT_NO_RANK, 1, &envelopes[1],
                        PLAIT_WITH(.request = &requests[1])));
    CHECK_OK(plait_recv_region(all, &region, PLAIT_NO_RANK, 1, &envelopes[2], NULL));
    CHECK_OK(plait_probe(all, PLAIT_NO_RANK, 1, &envelopes[3], NULL));
    CHECK_OK(plait_wait_all(requests, 2, NULL));
    for (size_t i = 0; i < LENGTH(envelopes); i++)
        check_envelope(&envelopes[i], PLAIT_NO_RANK, PLAIT_ANY_TAG, 0);
    CHECK_EQUAL(value, me);
}

/* The receiver has seen the message by probing, which is not yet a match. */
static void a_synchronous_send_waits_for_its_receive(plait_group *all, int me)
{
    for (size_t bytes = 0; bytes <= SMALL; bytes += SMALL) {
        if (me == 0) {
            void *data = pattern_from(all, bytes, 1);
            plait_request *send;
            bool done;
            CHECK_OK(plait_send(all, data, bytes, 1, 1,
                                PLAIT_WITH(.request = &send, .flags = PLAIT_SYNCHRONOUS)));
            hear(all, 1);
            CHECK_OK(plait_test(send, &done));
            CHECK(!done);
            tell(all, 1);
            CHECK_OK(plait_wait(send));
            free(data);
        } else if (me == 1) {
            CHECK_OK(plait_probe(all, 0, 1, &(plait_envelope){0}, NULL));
            tell(all, 0);
            hear(all, 0);
            recv_pattern(all, bytes, 0, 1);
        }
    }
}

static void a_probe_describes_without_taking(plait_group *all, int me)
{
    plait_group *group;
    CHECK_OK(plait_group_create(all, (int[]){2, 0, 1}, 3, &group));
    if (me == 2) {
        hear(all, 0);
        send_pattern(group, SMALL, 1, 8);
        send_pattern(group, LARGE, 1, 9);
    } else if (me == 0) {
        plait_envelope first, again, second;
        plait_request *probe;
        CHECK(!has_message(group));
        CHECK_OK(plait_probe(group, PLAIT_ANY_RANK, PLAIT_ANY_TAG, &first,
                             PLAIT_WITH(.request = &probe)));
        tell(all, 2);
        CHECK_OK(plait_wait(probe));
        check_envelope(&first, 0, 8, SMALL);
        CHECK_OK(plait_probe(group, 0, PLAIT_ANY_TAG, &again, PLAIT_WITH(.flags = PLAIT_IF_READY)));
        check_envelope(&again, 0, 8, SMALL);
        recv_pattern(group, SMALL, 0, 8);

        CHECK_OK(plait_probe(group, PLAIT_ANY_RANK, 9, &second, NULL));
        check_envelope(&second, 0, 9, LARGE);
        CHECK_OK(plait_probe(group, 2, 9, &again, PLAIT_WITH(.flags = PLAIT_IF_READY)));
        CHECK_EQUAL(again.rank, PLAIT_NO_RANK);
        recv_pattern(group, second.bytes, second.rank, second.tag);
    }
    plait_group_free(group);
}

static void polling_with_probes_makes_progress(plait_group *all, int me)
{
    if (me == 0) {
        tell(all, 1);
        while (!has_message(all))
            ;
        recv_pattern(all, SMALL, 1, 1);
    } else if (me == 1) {
        hear(all, 0);
        send_pattern(all, SMALL, 0, 1);
    }
}

static void recv_truncated(plait_group *all, size_t bytes, size_t capacity, bool posted_first)
{
    unsigned char *data = zeroed(bytes);
    plait_envelope envelope;
    plait_request *receive;
    if (!posted_first) {
        tell(all, 0);
        CHECK_OK(plait_probe(all, 0, 1, &envelope, NULL));
        envelope = (plait_envelope){0};
        CHECK_STATUS(plait_recv(all, data, capacity, 0, 1, &envelope, NULL), PLAIT_ERR_TRUNCATED);
    } else {
        CHECK_OK(plait_recv(all, data, capacity, 0, 1, &envelope, PLAIT_WITH(.request = &receive)));
        tell(all, 0);
        CHECK_STATUS(plait_wait(receive), PLAIT_ERR_TRUNCATED);
    }
    char length[32];
    snprintf(length, sizeof length, "%zu", bytes);
    CHECK(strstr(plait_last_error(), length) != NULL);
    check_envelope(&envelope, 0, 1, bytes);
    CHECK_PATTERN(data, capacity, 0, 1);
    for (size_t i = capacity; i < bytes; i++)
        CHECK_EQUAL(data[i], 0);
    free(data);
}

static void a_long_message_is_cut_and_consumed(plait_group *all, int me)
{
    const size_t cases[][2] = {{SMALL, 0}, {SMALL, SMALL - 1}, {5000, 100},
                               {LARGE, 0}, {LARGE, SMALL},     {LARGE, LARGE - 1}};
    for (size_t i = 0; i < 2 * LENGTH(cases); i++) {
        if (me == 0) {
            hear(all, 1);
            send_pattern(all, cases[i / 2][0], 1, 1);
        } else if (me == 1) {
            recv_truncated(all, cases[i / 2][0], cases[i / 2][1], i % 2);
        }
    }
}

const struct test_case message_cases[] = {
    CASE(every_size_arrives),
    CASE(a_rank_can_send_to_itself),
    CASE(any_receive_takes_a_senders_oldest_match),
    CASE(a_message_takes_the_oldest_matching_receive),
    CASE(no_rank_does_nothing),
    CASE(a_synchronous_send_waits_for_its_receive),
    CASE(a_probe_describes_without_taking),
    CASE(polling_with_probes_makes_progress),
    CASE(a_long_message_is_cut_and_consumed),
    {0},
};
