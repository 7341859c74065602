/* Finds what bad results have in common. */
#ifndef BENCH_PAIRS_BLAME_H
#define BENCH_PAIRS_BLAME_H

#include <stdbool.h>
#include <stddef.h>

/* One direction between two hosts, on one rail, judged for one fault. */
struct evidence {
    int from;
    int to;
    bool is_bad;
};

enum scope {
    SCOPE_NIC,    /* `host` does badly with partners that do well otherwise */
    SCOPE_HOST,   /* the same on all its rails; blame() leaves that to its caller */
    SCOPE_PAIR,   /* `host` and `other` do well, except with each other */
    SCOPE_EITHER, /* nothing tells `host` from `other` */
    SCOPE_MANY    /* no host stands out */
};

struct suspect {
    enum scope scope;
    int host; /* or NO_HOST */
    int other;
    int results; /* that it had a part in */
    int bad;     /* of those, and not put down to another suspect */
    int bad_sent;
};

/* Returns how many `suspects` there are: at most `hosts`, and none only if nothing is bad. */
size_t blame(const struct evidence *evidence, size_t count, int hosts, struct suspect *suspects);

#endif
