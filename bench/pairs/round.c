/* A round is a roll call, a step for latency, and then a step for each burst. So the bursts of all
 * pairs start together, and none disturbs another's latency. */
#include "round.h"

#include "../statistics.h"
#include "../support.h"

#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

/* Bursts start small, since a large one over a very slow link would look like silence. */
#define SMALLEST_BURST (64 * KIB)
#define LARGEST_INTAKE (128 * MIB)

enum { GROWTH = 16, SIZING_BURSTS = 3, TIMED_BURSTS = 3, PAGE_BYTES = 4096 };
enum end { SENDER, RECEIVER, ENDS };

/* A link during its round. */
struct trial {
    struct link *link;
    struct trial *reverse; /* NULL in an incast */
    const struct nic *nics[ENDS];
    bool is_silent;
    bool is_in_step;
    int tasks[ENDS]; /* their places in the orders of this step */
    const struct answer *answers[ENDS];
    size_t bytes;
    double bandwidths[TIMED_BURSTS];
    double shares[TIMED_BURSTS];
};

/* What a host receives in one step. */
struct intake {
    int senders;
    double bytes;
    double began;
    double ended;
};

struct round {
    struct conductor *conductor;
    struct fabric *fabric;
    const struct criteria *criteria;
    struct trial *trials;
    struct trial *end;
    struct intake *intakes;
};

__attribute__((format(printf, 2, 3))) static void fall_silent(struct trial *trial,
                                                              const char *format, ...)
{
    struct link *link = trial->link;
    va_list arguments;

    if (trial->is_silent)
        return;
    trial->is_silent = true;
    if (link->silences++ > 0)
        return;
    link->reason = allocate(2 * REASON_BYTES, 1);
    va_start(arguments, format);
    vsnprintf(link->reason, 2 * REASON_BYTES, format, arguments);
    va_end(arguments);
}

static int host_at(const struct trial *trial, enum end end)
{
    return end == SENDER ? trial->link->from : trial->link->to;
}

/* Whether both ends were there at the last step that they had a part in, and have testers. */
static bool is_ready(const struct round *round, struct trial *trial)
{
    for (enum end end = 0; end < ENDS; end++) {
        const struct nic *nic = trial->nics[end];
        const struct seat *seat = &round->conductor->seats[nic->rank];
        const char *host = round->fabric->host_names[host_at(trial, end)];

        if (nic->is_missing)
            fall_silent(trial, "%s lacks this NIC, or its port is down", host);
        else if (nic->index == NO_NIC || seat->is_absent)
            fall_silent(trial, "rank %d on %s does not answer rank 0", nic->rank, host);
        else if (*seat->report->report.trouble)
            fall_silent(trial, "%s cannot use the NIC: %s", host, seat->report->report.trouble);
    }
    return !trial->is_silent;
}

static void require_reports(const struct round *round, struct trial *trial)
{
    for (enum end end = 0; end < ENDS; end++)
        if (!conductor_report(round->conductor, trial->nics[end]->rank))
            fall_silent(trial, "rank %d on %s does not answer rank 0", trial->nics[end]->rank,
                        round->fabric->host_names[host_at(trial, end)]);
}

static void call_roll(struct round *round, bool opens_nics)
{
    for (int rank = 0; rank < round->conductor->ranks; rank++)
        conductor_order(round->conductor, rank);
    for (int host = 0; host < round->fabric->timetable.hosts; host++) {
        const struct nic *nic = fabric_nic(round->fabric, round->trials->link->rail, host);

        if (nic->exists)
            conductor_order(round->conductor, nic->rank)->nic = nic->index;
    }
    conductor_step(round->conductor, opens_nics);
    for (struct trial *trial = round->trials; trial < round->end; trial++)
        require_reports(round, trial);
}

static void assign(struct round *round, struct trial *trial, enum end end, enum role role)
{
    const struct nic *own = trial->nics[end], *peer = trial->nics[!end];
    struct order *order = conductor_order(round->conductor, own->rank);

    order->nic = own->index;
    trial->tasks[end] = order->task_count++;
    order->tasks[trial->tasks[end]] = (struct task){
        .role = role,
        .flow = trial->link->from,
        .peer_rank = peer->rank,
        .peer = round->conductor->seats[peer->rank].report->report.tester,
        .bytes = trial->bytes,
    };
}

static void take_answers(struct round *round, struct trial *trial)
{
    require_reports(round, trial);
    if (trial->is_silent)
        return;
    for (enum end end = 0; end < ENDS; end++)
        trial->answers[end] = &conductor_report(round->conductor, trial->nics[end]->rank)
                                   ->report.answers[trial->tasks[end]];

    const struct answer *sender = trial->answers[SENDER], *receiver = trial->answers[RECEIVER];
    const struct answer *worse = sender->ending > receiver->ending ? sender : receiver;
    trial->link->wrong_bytes += receiver->wrong_bytes;
    (trial->reverse ? trial->reverse : trial)->link->wrong_bytes += sender->wrong_bytes;
    if (worse->ending != ENDED_WELL)
        fall_silent(trial, "%s", worse->reason);
}

typedef bool chooser(const struct trial *trial);

static bool any_link(const struct trial *trial)
{
    (void)trial;
    return true;
}

static bool goes_out(const struct trial *trial)
{
    return !trial->reverse || trial->link->from < trial->link->to;
}

static bool comes_back(const struct trial *trial)
{
    return !goes_out(trial);
}

/* Afterwards, those that are still `is_in_step` have their answers. */
static void run_step(struct round *round, chooser *chosen, enum role sender, enum role receiver)
{
    for (struct trial *trial = round->trials; trial < round->end; trial++) {
        trial->is_in_step = chosen(trial) && is_ready(round, trial);
        if (trial->is_in_step) {
            assign(round, trial, SENDER, sender);
            assign(round, trial, RECEIVER, receiver);
        }
    }
    conductor_step(round->conductor, false);
    for (struct trial *trial = round->trials; trial < round->end; trial++) {
        if (trial->is_in_step)
            take_answers(round, trial);
        trial->is_in_step &= !trial->is_silent;
    }
}

static plait_path reversed(plait_path path)
{
    for (int i = 0; i < path.lane_count; i++) {
        plait_lane lane = path.lanes[i];

        memcpy(path.lanes[i].device, lane.peer_device, sizeof lane.device);
        memcpy(path.lanes[i].peer_device, lane.device, sizeof lane.device);
    }
    return path;
}

/* A round trip speaks for both directions. */
static void measure_latency(struct round *round)
{
    run_step(round, goes_out, ROLE_PING, ROLE_ECHO);
    for (struct trial *trial = round->trials; trial < round->end; trial++) {
        const struct trial *out = goes_out(trial) ? trial : trial->reverse;

        if (out->is_silent) {
            fall_silent(trial, "%s", out->link->reason);
            continue;
        }

        const struct answer *answer = out->answers[SENDER];
        plait_path path = out == trial ? answer->path : reversed(answer->path);
        tally_add(&trial->link->latency, answer->seconds);
        fabric_note_path(round->fabric, trial->link, &path);
    }
}

static void add_up_intakes(struct round *round)
{
    memset(round->intakes, 0, (size_t)round->fabric->timetable.hosts * sizeof *round->intakes);
    for (struct trial *trial = round->trials; trial < round->end; trial++) {
        if (!trial->is_in_step)
            continue;

        const struct answer *answer = trial->answers[RECEIVER];
        struct intake *intake = &round->intakes[trial->link->to];
        intake->began = intake->senders++ ? fmin(intake->began, answer->began) : answer->began;
        intake->ended = fmax(intake->ended, answer->began + answer->seconds);
        intake->bytes += (double)trial->bytes;
    }
}

static void take_burst(struct round *round, struct trial *trial, int burst)
{
    const struct intake *intake = &round->intakes[trial->link->to];
    double bytes = (double)trial->bytes;

    if (burst >= SIZING_BURSTS) {
        trial->bandwidths[burst - SIZING_BURSTS] = intake->bytes / (intake->ended - intake->began);
        trial->shares[burst - SIZING_BURSTS] = bytes / intake->bytes;
        return;
    }
    bytes *= fmin(round->criteria->burst_seconds / trial->answers[RECEIVER]->seconds, GROWTH);
    bytes = fmin(fmax(bytes, SMALLEST_BURST), (double)LARGEST_INTAKE / intake->senders);
    trial->bytes = (size_t)bytes / PAGE_BYTES * PAGE_BYTES;
}

static void measure_bandwidth(struct round *round, chooser *chosen)
{
    for (int burst = 0; burst < SIZING_BURSTS + TIMED_BURSTS; burst++) {
        run_step(round, chosen, ROLE_SEND, ROLE_RECEIVE);
        add_up_intakes(round);
        for (struct trial *trial = round->trials; trial < round->end; trial++)
            if (trial->is_in_step)
                take_burst(round, trial, burst);
    }
    for (struct trial *trial = round->trials; trial < round->end; trial++) {
        if (trial->is_in_step) {
            tally_add(&trial->link->bandwidth, summarize(trial->bandwidths, TIMED_BURSTS).p50);
            tally_add(&trial->link->share, summarize(trial->shares, TIMED_BURSTS).p50);
        }
    }
}

static void set_up(struct round *round, struct link *links)
{
    const struct fabric *fabric = round->fabric;
    struct trial **of_sender = allocate((size_t)fabric->timetable.hosts, sizeof *of_sender);

    for (struct trial *trial = round->trials; trial < round->end; trial++) {
        trial->link = links++;
        trial->bytes = SMALLEST_BURST;
        for (enum end end = 0; end < ENDS; end++)
            trial->nics[end] = fabric_nic(fabric, trial->link->rail, host_at(trial, end));
        of_sender[trial->link->from] = trial;
    }
    for (struct trial *trial = round->trials; trial < round->end; trial++)
        trial->reverse = of_sender[trial->link->to];
    free(of_sender);
}

void round_run(struct conductor *conductor, struct fabric *fabric, struct link *links, int count,
               bool opens_nics)
{
    struct round round = {
        .conductor = conductor,
        .fabric = fabric,
        .criteria = conductor->member->workshop.criteria,
        .trials = allocate((size_t)count, sizeof *round.trials),
        .intakes = allocate((size_t)fabric->timetable.hosts, sizeof *round.intakes),
    };

    round.end = round.trials + count;
    set_up(&round, links);
    call_roll(&round, opens_nics);
    measure_latency(&round);
    if (fabric->timetable.traffic == TRAFFIC_PAIRS) {
        measure_bandwidth(&round, goes_out);
        measure_bandwidth(&round, comes_back);
    } else {
        measure_bandwidth(&round, any_link);
    }
    free(round.trials);
    free(round.intakes);
}
