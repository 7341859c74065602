/* What every rank does, the conductor too: obeys orders, and reports. */
#ifndef BENCH_PAIRS_MEMBER_H
#define BENCH_PAIRS_MEMBER_H

#include "flows.h"

struct member {
    struct workshop workshop;
    struct nic_list nics;
    int open_nic; /* where the tester is, while it is open */
};

void member_open(struct member *member, plait_world *world, const struct criteria *criteria);
/* Closes the tester. The post outlives the world. */
void member_close(struct member *member);

void member_obey(struct member *member, const struct letter *order);
/* The next letter, for the caller to free; NULL if none has come `seconds` after `since`. */
struct letter *member_await(struct member *member, int64_t since, double seconds);
/* Obeys the conductor until it is told to leave, or has not heard from it for a long time. */
void member_serve(struct member *member);

#endif
