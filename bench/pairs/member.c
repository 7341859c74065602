#include "member.h"

#include "../support.h"
#include "nics.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* A nap is a small part of the wait so far, which keeps a step's members close together. */
#define NAP_SHARE (1.0 / 64)
#define LONGEST_NAP_SECONDS 5e-3
#define LEAST_ABANDONED_SECONDS 60.0

/* Every member hears from the conductor once in a round, which has fewer steps than this. */
enum { ABANDONED_AFTER_STEPS = 16 };

void member_open(struct member *member, plait_world *world, const struct criteria *criteria)
{
    plait_group *group = plait_world_group(world);

    *member = (struct member){.workshop = {criteria, group, post_open(group), {0}}};
    nics_find(world, &member->nics);
}

void member_close(struct member *member)
{
    tester_close(&member->workshop.tester, member->workshop.criteria->timeout / 10);
}

static bool have_tester(struct member *member, const struct order *order, struct report *report)
{
    struct tester *tester = &member->workshop.tester;

    if (order->nic != member->open_nic)
        member_close(member);
    member->open_nic = order->nic;
    if (order->nic == NO_NIC)
        return false;
    if (!tester->worker &&
        !tester_open(tester, &member->nics.at[order->nic], &order->key, report->trouble))
        return false;
    report->tester = *plait_worker_address(tester->worker);
    return true;
}

void member_obey(struct member *member, const struct letter *order)
{
    struct letter reply = {.to = CONDUCTOR, .step = order->step};
    size_t bytes = letter_bytes_of_report(order->order.task_count);

    if (order->order.command == COMMAND_LIST_NICS) {
        reply.nics = member->nics;
        bytes = offsetof(struct letter, nics) + sizeof reply.nics;
    } else if (have_tester(member, &order->order, &reply.report)) {
        flows_run(&member->workshop, order, reply.report.answers);
        have_tester(member, &order->order, &reply.report);
    }
    post_send(member->workshop.post, &reply, bytes);
}

struct letter *member_await(struct member *member, int64_t since, double seconds)
{
    plait_worker *worker = member->workshop.tester.worker;

    for (;;) {
        double waited = seconds_since(since);
        struct letter *letter = post_take(member->workshop.post);

        if (letter || waited >= seconds)
            return letter;
        /* Our last word to a peer may not have left yet. */
        if (worker && plait_worker_progress(worker) > 0)
            continue;

        double nap = fmin(waited * NAP_SHARE, LONGEST_NAP_SECONDS);
        nanosleep(&(struct timespec){.tv_nsec = 1 + (long)(nap * 1e9)}, NULL);
    }
}

void member_serve(struct member *member)
{
    struct workshop *workshop = &member->workshop;
    double seconds = fmax(ABANDONED_AFTER_STEPS * criteria_patience(workshop->criteria),
                          LEAST_ABANDONED_SECONDS);
    struct letter *letter;

    while ((letter = member_await(member, clock_nanoseconds(), seconds)) &&
           letter->order.command != COMMAND_LEAVE) {
        member_obey(member, letter);
        free(letter);
    }
    /* Their copies by way of this rank may come after it has left. */
    if (letter)
        post_send_to_wards(workshop->post, letter, letter_bytes_of_order(0));
    else
        fprintf(stderr, "plait bench: rank %d leaves, as rank 0 has not been heard for %.0f s\n",
                plait_rank(workshop->group), seconds);
    free(letter);
}
