/* Active messages. */
#include "harness/harness.h"

enum { SENDER = 0, ID = 5, ECHO = PLAIT_AM_IDS - 1 };

/* Expects message i to have the i-th size, and seed i. */
typedef struct inbox {
    size_list sizes;
    size_t arrived;
    plait_endpoint *from;
} inbox;

static void check_next(void *context, plait_endpoint *from, const void *data, size_t bytes)
{
    inbox *box = context;
    CHECK(from == box->from);
    CHECK_EQUAL((uintptr_t)data % 8, 0);
    CHECK(box->arrived < box->sizes.count);
    CHECK_EQUAL(bytes, box->sizes.at[box->arrived]);
    CHECK_FILLED(data, bytes, box->arrived);
    box->arrived++;
}

static void release(void *data, plait_status status, const char *message)
{
    CHECK_OK(status);
    CHECK(strcmp(message, "") == 0);
    free(data);
}

static void start_all(plait_endpoint *to, const size_list *sizes)
{
    for (size_t i = 0; i < sizes->count; i++) {
        void *data = filled(sizes->at[i], i);
        CHECK_OK(plait_am_send(to, ID, data, sizes->at[i],
                               PLAIT_WITH(.on_complete = release, .context = data)));
    }
}

static void deliver(side *self, size_list sizes)
{
    inbox box = {.sizes = sizes, .from = self->peer};
    if (self->rank == SENDER) {
        start_all(self->peer, &sizes);
        serve_until_cue(self);
        return;
    }
    CHECK_OK(plait_am_register(self->worker, ID, check_next, &box));
    while (box.arrived < sizes.count)
        plait_worker_progress(self->worker);
    give_cue(self);
}

static void every_size_arrives_in_order(side *self)
{
    deliver(self, boundary_sizes(self->worker));
}

static void the_largest_can_come_first_and_is_not_overtaken(side *self)
{
    deliver(self, (size_list){5, {PLAIT_AM_MAX_BYTES, 0, LARGE, 1, 5000}});
}

static void messages_wait_for_their_handler(void)
{
    crowd all = crowd_create(2, NULL);
    inbox box = {.sizes = {5, {8, LARGE, 0, 5000, 1}}, .from = crowd_endpoint(&all, 1, 0)};
    size_list early = box.sizes;
    early.count--;
    start_all(crowd_endpoint(&all, 0, 1), &early);
    crowd_flush(&all, 0, 1);

    /* The last is in transit while the handler is set, and must not overtake those kept. */
    char last;
    fill(&last, 1, early.count);
    CHECK_OK(plait_am_send(crowd_endpoint(&all, 0, 1), ID, &last, 1, NULL));
    CHECK_OK(plait_am_register(all.workers[1], ID, check_next, &box));
    CHECK_EQUAL(box.arrived, 0);
    CHECK_EQUAL(plait_worker_arm(all.workers[1]), 0);
    while (box.arrived < box.sizes.count)
        crowd_progress(&all);
    crowd_destroy(&all);
}

static void a_handler_that_never_comes_blocks_nothing(side *self)
{
    if (self->rank == SENDER)
        start_all(self->peer, &(size_list){3, {8, LARGE, 0}});
    shake_hands(self);
}

static void a_peer_that_floods_a_missing_handler_is_cut_off(side *self)
{
    shake_hands(self);
    if (self->rank != SENDER) {
        CHECK_STATUS(plait_tag_recv(self->worker, self->peer, NULL, 0, TAG(1), NULL, NULL),
                     PLAIT_ERR_PEER);
        CHECK_EQUAL(plait_endpoint_state(self->peer), PLAIT_PEER_LOST);
        return;
    }
    void *data = blank(MIB);
    plait_status status = PLAIT_OK;
    size_t sent = 0;
    for (; status == PLAIT_OK; sent++) /* over a network the news takes a while */
        status = plait_am_send(self->peer, ID, data, MIB, NULL);
    CHECK_STATUS(status, PLAIT_ERR_PEER);
    CHECK(sent * MIB > (size_t)2 * PLAIT_AM_MAX_BYTES);
    free(data);
}

static void bounce(void *context, plait_endpoint *from, const void *data, size_t bytes)
{
    size_t *bounces = context;
    CHECK_FILLED(data, bytes, bytes);
    ++*bounces;
    if (bytes < 100)
        return;
    void *reply = filled(bytes - 100, bytes - 100);
    CHECK_OK(plait_am_send(from, ECHO, reply, bytes - 100,
                           PLAIT_WITH(.on_complete = release, .context = reply)));
}

static void handlers_reply_to_each_other_and_to_themselves(void)
{
    crowd all = crowd_create(2, NULL);
    void *first = filled(20000, 20000);
    for (size_t to = 0; to < 2; to++) {
        size_t bounces = 0;
        plait_request *request;
        CHECK_OK(plait_am_register(all.workers[0], ECHO, bounce, &bounces));
        CHECK_OK(plait_am_register(all.workers[1], ECHO, bounce, &bounces));
        CHECK_OK(plait_am_send(crowd_endpoint(&all, 0, to), ECHO, first, 20000,
                               PLAIT_WITH(.request = &request)));
        CHECK_OK(crowd_wait(&all, request));
        while (bounces < 201)
            crowd_progress(&all);
    }
    crowd_destroy(&all);
    free(first);
}

static void try_to_block(void *context, plait_endpoint *from, const void *data, size_t bytes)
{
    side *self = context;
    const plait_status deadlock = PLAIT_ERR_DEADLOCK;
    CHECK_ERROR(plait_tag_recv(self->worker, from, NULL, 0, TAG(1), NULL, NULL), deadlock,
                "callback");
    CHECK_STATUS(plait_tag_probe(self->worker, from, TAG(1), &(plait_envelope){0}, NULL), deadlock);
    CHECK_STATUS(plait_tag_send(from, data, bytes, TAG(2), PLAIT_WITH(.flags = PLAIT_SYNCHRONOUS)),
                 deadlock);
    CHECK_STATUS(plait_worker_destroy(self->worker, NULL), deadlock);
    CHECK_EQUAL(plait_worker_progress(self->worker), 0);
    /* A fabric may be too busy to take it at once, so it cannot be waited for here. */
    CHECK_OK(plait_tag_send(from, NULL, 0, TAG(3), PLAIT_WITH(.on_complete = release)));
}

static void blocking_in_a_callback_is_refused_and_leaves_no_trace(side *self)
{
    plait_envelope envelope;
    if (self->rank != SENDER) {
        CHECK_OK(plait_am_register(self->worker, ID, try_to_block, self));
        serve_until_cue(self);
        receive_filled(self, 8, 1);
        return;
    }
    CHECK_OK(plait_am_send(self->peer, ID, "data", 4, NULL));
    CHECK_OK(plait_tag_recv(self->worker, NULL, NULL, 0, TAG(PLAIT_ANY_TAG), &envelope, NULL));
    CHECK_EQUAL(envelope.tag, 3);
    send_filled(self, 8, 1);
    give_cue(self);
}

static void bad_arguments_are_refused(side *self)
{
    const plait_status invalid = PLAIT_ERR_INVALID;
    shake_hands(self);
    CHECK_ERROR(plait_am_register(self->worker, PLAIT_AM_IDS, bounce, NULL), invalid, "64");
    CHECK_ERROR(plait_am_register(NULL, ID, bounce, NULL), invalid, "NULL");
    CHECK_ERROR(plait_am_send(self->peer, PLAIT_AM_IDS, "", 0, NULL), invalid, "64");
    CHECK_ERROR(plait_am_send(self->peer, ID, NULL, 1, NULL), invalid, "NULL");
    CHECK_ERROR(plait_am_send(NULL, ID, "", 1, NULL), invalid, "NULL");
    CHECK_ERROR(plait_am_send(self->peer, ID, "", PLAIT_AM_MAX_BYTES + 1, NULL), invalid, "tagged");
}

int main(int argc, char **argv)
{
    static const test_case cases[] = {
        PAIRED(every_size_arrives_in_order),
        PAIRED(the_largest_can_come_first_and_is_not_overtaken),
        ALONE(messages_wait_for_their_handler),
        PAIRED(a_handler_that_never_comes_blocks_nothing),
        PAIRED_WITH(a_peer_that_floods_a_missing_handler_is_cut_off, "log=error"),
        ALONE(handlers_reply_to_each_other_and_to_themselves),
        PAIRED(blocking_in_a_callback_is_refused_and_leaves_no_trace),
        PAIRED(bad_arguments_are_refused),
    };
    return run_cases(cases, COUNT(cases), argc, argv);
}
