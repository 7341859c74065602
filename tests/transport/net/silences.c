/* Faults that only time reveals, and waits that must not be taken for them. */
#include "clock.h"
#include "couple.h"

#include <plait/window.h>

/* With the hello before them, the last of this many messages is the one that faulty.c picks on. */
enum { MESSAGES_TO_VICTIM = 4 };

static void begin(couple *both, const char *first_settings, const char *second_settings)
{
    couple_create(both, first_settings, second_settings);
    for (int i = 0; i < 2; i++)
        clock_stop(both->workers[i]);
}

static void finish(couple *both)
{
    clock_run();
    couple_destroy(both);
}

static void step(couple *both, double seconds)
{
    clock_advance(seconds);
    couple_progress(both);
    nap(1e-4);
}

static void let_pass(couple *both, int seconds)
{
    for (int i = 0; i < 4 * seconds; i++)
        step(both, 0.25);
}

static void await_failure(couple *both, const outcome *result, const char *words)
{
    while (result->calls == 0)
        step(both, 0.25);
    CHECK_EQUAL(result->status, PLAIT_ERR_PEER);
    if (strstr(result->message, words) == NULL)
        FAIL("\"%s\" lacks \"%s\"", result->message, words);
}

static void await_connection(couple *both, plait_endpoint *endpoint)
{
    while (plait_endpoint_state(endpoint) != PLAIT_PEER_CONNECTED)
        step(both, 1e-3);
}

static void send_from(couple *both, int who, int count)
{
    for (int tag = 0; tag < count; tag++) {
        outcome sent = {0};
        CHECK_OK(plait_tag_send(both->peers[who], NULL, 0, TAG(tag), RECORD(&sent)));
        while (sent.calls == 0)
            step(both, 1e-3);
        CHECK_EQUAL(sent.status, PLAIT_OK);
    }
}

static void expect_at(couple *both, int who, int tag, outcome *result)
{
    CHECK_OK(plait_tag_recv(both->workers[who], both->peers[who], NULL, 0, TAG(tag), NULL,
                            RECORD(result)));
}

/* The first contact */

static void a_silent_fabric_is_told_but_not_at_once(void)
{
    couple both;
    outcome sent = {0};
    begin(&both, "provider=mute", "");
    CHECK_OK(plait_tag_send(both.peers[0], NULL, 0, TAG(0), RECORD(&sent)));
    let_pass(&both, 10);
    CHECK_EQUAL(sent.calls, 0);
    await_failure(&both, &sent, "nothing passes by unix");
    finish(&both);
}

static void a_fabric_that_works_one_way_is_told_after_a_goodbye_too(void)
{
    couple both;
    outcome greeting = {0};
    begin(&both, "", "provider=mute");
    CHECK_OK(plait_tag_send(both.peers[0], NULL, 0, TAG(0), RECORD(&greeting)));
    await_connection(&both, both.peers[1]);
    send_from(&both, 1, 1);
    CHECK_OK(plait_endpoint_close(both.peers[1]));
    await_failure(&both, &greeting, "nothing passes by unix");
    finish(&both);
}

static void a_busy_peer_is_awaited(void)
{
    couple both;
    outcome sent = {0};
    begin(&both, "", "");
    CHECK_OK(plait_tag_send(both.peers[0], NULL, 0, TAG(0), RECORD(&sent)));
    /* It goes away again after each step of the handshake. */
    while (sent.calls == 0) {
        for (int second = 0; second < 60; second++) {
            clock_advance(1);
            plait_worker_progress(both.workers[0]);
        }
        plait_worker_progress(both.workers[1]);
    }
    CHECK_EQUAL(sent.status, PLAIT_OK);
    CHECK_EQUAL(counters_of(both.workers[1]).refused_connections, 0);
    finish(&both);
}

static void a_link_waits_its_turn_while_others_come_up(void)
{
    couple both;
    outcome sent = {0};
    begin(&both, "provider=mute", "");
    plait_worker *third = create_worker(over_faulty(""), &both.key);
    clock_stop(third);
    couple others = {.workers = {third, both.workers[1]}};
    CHECK_OK(plait_tag_send(both.peers[0], NULL, 0, TAG(0), RECORD(&sent)));
    for (int round = 0; round < 6; round++) {
        CHECK_OK(plait_endpoint_open(third, plait_worker_address(both.workers[1]), NULL,
                                     &others.peers[0]));
        send_from(&others, 0, 1);
        CHECK_OK(plait_endpoint_close(others.peers[0]));
        let_pass(&both, 5);
    }
    CHECK_EQUAL(sent.calls, 0);
    await_failure(&both, &sent, "nothing passes by unix");
    clock_run();
    CHECK_OK(plait_worker_destroy(third, NULL));
    finish(&both);
}

/* Later */

static void check_loss_is_told(const char *settings, int count, bool closes)
{
    couple both;
    outcome received = {0};
    begin(&both, settings, "");
    send_from(&both, 0, count);
    expect_at(&both, 1, count - 1, &received);
    if (closes)
        CHECK_OK(plait_endpoint_close(both.peers[0]));
    await_failure(&both, &received, "lost or damaged on the way");
    finish(&both);
}

static void a_lost_packet_is_told_by_the_next_or_by_the_goodbye(void)
{
    check_loss_is_told("provider=garble", MESSAGES_TO_VICTIM + 1, false);
    check_loss_is_told("provider=lose", MESSAGES_TO_VICTIM + 1, false);
    check_loss_is_told("provider=lose", MESSAGES_TO_VICTIM, true);
}

static void a_slow_receiver_gets_all_that_a_hasty_leaver_sent(void)
{
    enum { LAST = 8 };
    couple both;
    outcome received = {0}, sent = {0};
    begin(&both, "", "");
    send_from(&both, 0, 1);
    for (int tag = 1; tag <= LAST; tag++)
        CHECK_OK(plait_tag_send(both.peers[0], NULL, 0, TAG(tag), RECORD(&sent)));
    expect_at(&both, 1, LAST, &received);
    clock_run();
    CHECK_STATUS(plait_worker_destroy(both.workers[0], PLAIT_WITH(.timeout = 1e-3)),
                 PLAIT_ERR_TIMEOUT);
    both.workers[0] = NULL;
    clock_stop(both.workers[1]);
    /* Each of these polls the rail once, and takes one packet. */
    while (received.calls == 0) {
        clock_advance(5);
        plait_worker_arm(both.workers[1]);
    }
    CHECK_EQUAL(received.status, PLAIT_OK);
    finish(&both);
}

/* Windows */

/* Returns how long the owner's drop takes after it has closed the endpoint of a holder. */
static double seconds_to_drop(const char *holders_settings, bool read_ends)
{
    static char memory[100], copy[sizeof memory];
    couple both;
    plait_window window;
    outcome read = {0}, dropped = {0};
    begin(&both, "", holders_settings);
    CHECK_OK(plait_window_expose(both.workers[0], memory, sizeof memory, PLAIT_READ, &window));
    CHECK_OK(plait_window_read(both.peers[1], &window, 0, copy, sizeof copy, RECORD(&read)));
    await_connection(&both, both.peers[1]);
    while (read_ends ? read.calls == 0 : path_of(both.peers[1]).lanes[0].transferred == 0)
        step(&both, 1e-3);
    CHECK_OK(plait_endpoint_close(both.peers[0]));
    CHECK_OK(plait_window_drop(both.workers[0], &window, RECORD(&dropped)));
    int milliseconds = 0;
    for (; dropped.calls == 0; milliseconds++)
        step(&both, 1e-3);
    CHECK_EQUAL(dropped.status, PLAIT_OK);
    finish(&both);
    return milliseconds * 1e-3;
}

static void a_drop_after_a_close_ends_early_only_if_the_holder_is_idle(void)
{
    CHECK(seconds_to_drop("", true) < 0.99);
    CHECK(seconds_to_drop("provider=stall", false) > 0.99);
}

int main(int argc, char **argv)
{
    static const test_case cases[] = {
        ALONE(a_silent_fabric_is_told_but_not_at_once),
        ALONE(a_fabric_that_works_one_way_is_told_after_a_goodbye_too),
        ALONE(a_busy_peer_is_awaited),
        ALONE(a_link_waits_its_turn_while_others_come_up),
        ALONE(a_lost_packet_is_told_by_the_next_or_by_the_goodbye),
        ALONE(a_slow_receiver_gets_all_that_a_hasty_leaver_sent),
        ALONE(a_drop_after_a_close_ends_early_only_if_the_holder_is_idle),
    };
    return run_cases(cases, COUNT(cases), argc, argv);
}
