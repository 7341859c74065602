/* What the conductor and the members write to each other. */
#ifndef BENCH_PAIRS_LETTER_H
#define BENCH_PAIRS_LETTER_H

#include "timetable.h"

#include <plait/path.h>

enum {
    CONDUCTOR = 0, /* its rank */
    NO_NIC = -1,
    MOST_NICS = 32,
    NIC_NAME_BYTES = 64,
    MOST_TASKS = LARGEST_INCAST_GROUP - 1,
    REASON_BYTES = 256
};

enum role { ROLE_PING, ROLE_ECHO, ROLE_SEND, ROLE_RECEIVE };

/* One end of a measurement. */
struct task {
    enum role role;
    int flow; /* the same at both ends */
    int peer_rank;
    plait_address peer; /* of its tester */
    size_t bytes;
};

enum command { COMMAND_LIST_NICS, COMMAND_WORK, COMMAND_LEAVE };

struct order {
    enum command command;
    int nic; /* in the member's own list: where its tester is to be open, if anywhere */
    plait_key key;
    int task_count;
    struct task tasks[MOST_TASKS];
};

/* From the least to the most telling: a peer that has given up makes a task fail too. */
enum ending { ENDED_WELL, ENDED_IN_FAILURE, ENDED_IN_SILENCE };

struct answer {
    enum ending ending;
    uint64_t wrong_bytes;
    double began;   /* for ROLE_RECEIVE, on the member's clock */
    double seconds; /* the whole burst; for ROLE_PING, one way */
    plait_path path;
    char reason[REASON_BYTES];
};

struct report {
    plait_address tester;       /* which changes after a task that has not ended well */
    char trouble[REASON_BYTES]; /* why there is no tester, or "" */
    struct answer answers[MOST_TASKS];
};

/* The `advertise` setting stands for the first interface only. */
enum nic_kind { NIC_DEVICE, NIC_INTERFACE, NIC_LATER_INTERFACE };

struct nic_list {
    int count;
    struct nic_entry {
        char name[NIC_NAME_BYTES]; /* "" for whatever plait chooses */
        enum nic_kind kind;
        int distance; /* from this rank; of a host's ranks, the nearest tests it */
    } at[MOST_NICS];
};

/* Only as much of it travels as is in use. */
struct letter {
    int from;
    int to;
    uint64_t step; /* from 1. A report has that of its order */
    union {
        struct order order;
        struct report report;
        struct nic_list nics;
    };
};

static inline size_t letter_bytes_of_order(int tasks)
{
    return offsetof(struct letter, order.tasks) + (size_t)tasks * sizeof(struct task);
}

static inline size_t letter_bytes_of_report(int tasks)
{
    return offsetof(struct letter, report.answers) + (size_t)tasks * sizeof(struct answer);
}

#endif
