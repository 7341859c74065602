/* Faults of a fabric that only time reveals. They run side by side, since each takes 10 s. */
#include "couple.h"

static void a_silent_fabric_and_a_lost_packet_are_told_but_a_busy_peer_is_awaited(void)
{
    couple mute, garbled, busy;
    outcome greeting = {0}, lost = {0}, awaited = {0}, ignored = {0};
    couple_create(&mute, "provider=mute", "");
    couple_create(&garbled, "provider=garble", "");
    couple_create(&busy, "", "");
    CHECK_OK(plait_tag_send(mute.peers[0], NULL, 0, TAG(0), RECORD(&greeting)));
    CHECK_OK(plait_tag_send(busy.peers[0], NULL, 0, TAG(0), RECORD(&awaited)));
    for (int tag = 0; tag < 8; tag++)
        CHECK_OK(plait_tag_send(garbled.peers[0], NULL, 0, TAG(tag), RECORD(&ignored)));
    CHECK_OK(
        plait_tag_recv(garbled.workers[1], garbled.peers[1], NULL, 0, TAG(7), NULL, RECORD(&lost)));

    for (; greeting.calls == 0 || lost.calls == 0; nap(0.005)) {
        couple_progress(&mute);
        couple_progress(&garbled);
        plait_worker_progress(busy.workers[0]);
    }
    CHECK(greeting.status == PLAIT_ERR_PEER && lost.status == PLAIT_ERR_PEER);
    CHECK(strstr(greeting.message, "nothing passes by unix"));
    CHECK(strstr(lost.message, "damaged on the way"));
    CHECK_EQUAL(awaited.calls, 0);
    CHECK_OK(couple_pass(&busy, 8));
    CHECK(awaited.calls == 1 && awaited.status == PLAIT_OK);
    couple_destroy(&mute);
    couple_destroy(&garbled);
    couple_destroy(&busy);
}

int main(int argc, char **argv)
{
    static const test_case cases[] = {
        ALONE(a_silent_fabric_and_a_lost_packet_are_told_but_a_busy_peer_is_awaited),
    };
    return run_cases(cases, COUNT(cases), argc, argv);
}
