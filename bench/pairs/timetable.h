/* Who sends to whom in each round. */
#ifndef BENCH_PAIRS_TIMETABLE_H
#define BENCH_PAIRS_TIMETABLE_H

enum traffic {
    TRAFFIC_PAIRS,     /* a round-robin tournament; one direction at a time */
    TRAFFIC_BISECTION, /* the lower half of the hosts with the upper; both directions at once */
    TRAFFIC_INCAST,    /* each host in turn receives from all the others of its group */
    TRAFFIC_KINDS
};

enum { NO_HOST = -1, LARGEST_INCAST_GROUP = 32 };

struct timetable {
    enum traffic traffic;
    int hosts;
    int rounds;
    int all_rounds; /* that the pattern has; `rounds` are spread evenly over them */
};

const char *traffic_name(enum traffic traffic);

/* For two hosts or more. Incast has its own bound, and ignores `most_rounds`. */
struct timetable timetable_plan(enum traffic traffic, int hosts, int most_rounds);
/* The host that `host` sends to, or NO_HOST. Except in an incast, that one sends back. */
int timetable_receiver(const struct timetable *timetable, int round, int host);

#endif
