/* What is under test, and what has been measured of it. */
#ifndef BENCH_PAIRS_FABRIC_H
#define BENCH_PAIRS_FABRIC_H

#include "letter.h"

#include <jansson.h>

enum { NIC_LABEL_BYTES = 160 };

/* A rail is one NIC of each host, and these are tested against each other. */
struct nic {
    bool exists;
    bool is_missing;           /* it counts as existing, since most hosts have it */
    char name[NIC_NAME_BYTES]; /* "" until it is known */
    int rank;                  /* that tests it */
    int index; /* in that rank's list; NO_NIC if it is missing, or there is no list */
};

/* Over the passes in which it could be measured. */
struct tally {
    unsigned count;
    double sum;
    double least;
    double most;
};

/* One direction between two NICs of a rail. */
struct link {
    int rail;
    int round;
    int from;
    int to;
    unsigned silences;
    char *reason; /* for the first of them */
    uint64_t wrong_bytes;
    struct tally latency;
    struct tally bandwidth; /* all that the receiver took in meanwhile, in bytes a second */
    struct tally share;     /* this link's part of that, which is 1 except in an incast */
    json_t *route;          /* NULL until they have met */
    unsigned faults;        /* a bit for each, once it has been judged */
};

struct fabric {
    struct timetable timetable;
    const char **host_names;
    int rails;
    struct nic *nics;
    struct link *links; /* by rail, then by round, then by sender */
    size_t link_count;
    json_t *routes; /* each distinct one */
    unsigned passes;
    double seconds;
};

/* `lists` has an entry for each rank, which is NULL if it has not answered. */
void fabric_init(struct fabric *fabric, struct timetable timetable, const char **host_names,
                 const struct nic_list *const *lists, const int *host_of_rank, int ranks);
void fabric_release(struct fabric *fabric);

static inline struct nic *fabric_nic(const struct fabric *fabric, int rail, int host)
{
    return &fabric->nics[rail * fabric->timetable.hosts + host];
}

/* "node7 mlx5_0", or "node7" if the NIC has no name. */
const char *fabric_label(const struct fabric *fabric, int rail, int host,
                         char label[NIC_LABEL_BYTES]);
/* Gives the link its route, and its NICs their names if they had none. */
void fabric_note_path(struct fabric *fabric, struct link *link, const plait_path *path);

void tally_add(struct tally *tally, double value);
/* NaN if there is nothing in it. */
double tally_mean(const struct tally *tally);

#endif
