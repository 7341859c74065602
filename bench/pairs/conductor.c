#include "conductor.h"

#include "../support.h"

#include <stdlib.h>

/* Loading a fabric's libraries and setting up its queues can take seconds. */
#define OPENING_SECONDS 20.0

void conductor_open(struct conductor *conductor, struct member *member)
{
    *conductor = (struct conductor){.member = member, .ranks = plait_size(member->workshop.group)};
    conductor->seats = allocate((size_t)conductor->ranks, sizeof *conductor->seats);
    must(plait_key_generate(&conductor->key));
}

void conductor_close(struct conductor *conductor)
{
    struct letter letter = {.step = ++conductor->step, .order.command = COMMAND_LEAVE};

    for (letter.to = 0; letter.to < conductor->ranks; letter.to++) {
        post_send(conductor->member->workshop.post, &letter, letter_bytes_of_order(0));
        free(conductor->seats[letter.to].report);
    }
    free(conductor->seats);
}

struct order *conductor_order(struct conductor *conductor, int rank)
{
    struct seat *seat = &conductor->seats[rank];

    if (!seat->order) {
        seat->order = allocate(1, sizeof *seat->order);
        seat->order->to = rank;
        seat->order->step = conductor->step + 1;
        seat->order->order.command = COMMAND_WORK;
        seat->order->order.nic = NO_NIC;
        seat->order->order.key = conductor->key;
    }
    return &seat->order->order;
}

/* The conductor's own comes last, since it is carried out on the spot. Returns how many reports to
 * wait for. */
static int give_orders(struct conductor *conductor)
{
    int awaited = 0;

    for (int rank = conductor->ranks - 1; rank >= 0; rank--) {
        struct seat *seat = &conductor->seats[rank];

        seat->is_awaited = seat->order && !seat->is_absent;
        awaited += seat->is_awaited;
        if (seat->order && rank == CONDUCTOR)
            member_obey(conductor->member, seat->order);
        else if (seat->order)
            post_send(conductor->member->workshop.post, seat->order,
                      letter_bytes_of_order(seat->order->order.task_count));
        free(seat->order);
        seat->order = NULL;
    }
    return awaited;
}

/* Returns whether it was awaited. Even a late report shows that its writer is back. */
static bool file_report(struct conductor *conductor, struct letter *report)
{
    struct seat *seat = &conductor->seats[report->from];
    bool was_awaited = seat->is_awaited && report->step == conductor->step;

    free(seat->report);
    seat->report = report;
    seat->is_absent = false;
    seat->is_awaited &= !was_awaited;
    return was_awaited;
}

void conductor_step(struct conductor *conductor, bool opens_nics)
{
    double seconds = criteria_patience(conductor->member->workshop.criteria) +
                     (opens_nics ? OPENING_SECONDS : 0);
    int64_t start = clock_nanoseconds();

    conductor->step++;
    for (int awaited = give_orders(conductor); awaited > 0;) {
        struct letter *report = member_await(conductor->member, start, seconds);

        if (!report)
            break;
        awaited -= file_report(conductor, report);
    }
    for (int rank = 0; rank < conductor->ranks; rank++)
        conductor->seats[rank].is_absent |= conductor->seats[rank].is_awaited;
}

const struct letter *conductor_report(const struct conductor *conductor, int rank)
{
    const struct letter *report = conductor->seats[rank].report;

    return report && report->step == conductor->step ? report : NULL;
}
