/* Rank 0's side of the mail: a step's orders go out, and the reports come in or are given up on. */
#ifndef BENCH_PAIRS_CONDUCTOR_H
#define BENCH_PAIRS_CONDUCTOR_H

#include "member.h"

/* What the conductor knows of a rank. */
struct seat {
    struct letter *order;  /* for the coming step, or NULL */
    struct letter *report; /* its latest, or NULL */
    bool is_awaited;
    bool is_absent; /* it has missed a step, and is not waited for until it is heard again */
};

struct conductor {
    struct member *member; /* its own */
    struct seat *seats;
    int ranks;
    uint64_t step;
    plait_key key;
};

void conductor_open(struct conductor *conductor, struct member *member);
/* Tells the members to leave. */
void conductor_close(struct conductor *conductor);

/* The rank's order for the coming step. It starts as COMMAND_WORK, with no NIC and no tasks. */
struct order *conductor_order(struct conductor *conductor, int rank);
/* Sends the orders, and waits for reports. A step that opens NICs gives the members longer. */
void conductor_step(struct conductor *conductor, bool opens_nics);
/* The rank's report on the last step, or NULL. */
const struct letter *conductor_report(const struct conductor *conductor, int rank);

#endif
