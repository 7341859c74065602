#include "judge.h"

#include "../statistics.h"
#include "../support.h"

#include <math.h>
#include <stdlib.h>

/* Latency varies more than bandwidth: from run to run, and with the switches on the way. */
#define LEAST_OF_BASELINE_BANDWIDTH 0.8
#define MOST_OF_BASELINE_LATENCY 1.5
#define LEAST_OF_USUAL_BANDWIDTH 0.5
#define MOST_OF_USUAL_LATENCY 4.0
#define CLEAR_GAP 3.0

static const struct {
    const char *name;
    const char *words;
} faults[FAULTS] = {
    [FAULT_SILENT] = {"silent", "silence"},
    [FAULT_WRONG_DATA] = {"wrong-data", "wrong data"},
    [FAULT_MIN_BANDWIDTH] = {"min-bandwidth", "bandwidth below the limit"},
    [FAULT_MAX_LATENCY] = {"max-latency", "latency above the limit"},
    [FAULT_BASELINE_BANDWIDTH] = {"baseline-bandwidth", "bandwidth below the baseline"},
    [FAULT_BASELINE_LATENCY] = {"baseline-latency", "latency above the baseline"},
    [FAULT_LOW_BANDWIDTH] = {"low-bandwidth", "unusually low bandwidth"},
    [FAULT_HIGH_LATENCY] = {"high-latency", "unusually high latency"},
};

const char *fault_name(enum fault fault)
{
    return faults[fault].name;
}

/* The median of the better half. The median of all would not do: one slow host of three is in two
 * thirds of the results. */
static struct figures usual_on_rail(const struct fabric *fabric, int rail)
{
    double *bandwidths = allocate(fabric->link_count, sizeof(double));
    double *latencies = allocate(fabric->link_count, sizeof(double));
    size_t count = 0;
    struct figures usual = {NAN, NAN};

    for (const struct link *link = fabric->links; link < fabric->links + fabric->link_count;
         link++) {
        if (link->rail == rail && link->bandwidth.count) {
            bandwidths[count] = tally_mean(&link->bandwidth);
            latencies[count++] = tally_mean(&link->latency);
        }
    }
    if (count)
        usual = (struct figures){summarize(bandwidths, count).p75, summarize(latencies, count).p25};
    free(bandwidths);
    free(latencies);
    return usual;
}

/* A comparison with what was not given or not measured is false, as that is NaN. */
static unsigned faults_of(const struct link *link, const struct criteria *criteria,
                          struct figures before, struct figures usual)
{
    double bandwidth = tally_mean(&link->bandwidth), latency = tally_mean(&link->latency);
    const bool found[FAULTS] = {
        [FAULT_SILENT] = link->silences > 0,
        [FAULT_WRONG_DATA] = link->wrong_bytes > 0,
        [FAULT_MIN_BANDWIDTH] =
            link->bandwidth.count && (link->bandwidth.least < criteria->min_bandwidth),
        [FAULT_MAX_LATENCY] = (link->latency.most > criteria->max_latency),
        [FAULT_BASELINE_BANDWIDTH] = (bandwidth < LEAST_OF_BASELINE_BANDWIDTH * before.bandwidth),
        [FAULT_BASELINE_LATENCY] = (latency > MOST_OF_BASELINE_LATENCY * before.latency),
        [FAULT_LOW_BANDWIDTH] = (bandwidth < LEAST_OF_USUAL_BANDWIDTH * usual.bandwidth),
        [FAULT_HIGH_LATENCY] = (latency > MOST_OF_USUAL_LATENCY * usual.latency),
    };
    unsigned bits = 0;

    for (enum fault fault = 0; fault < FAULTS; fault++)
        bits |= (unsigned)found[fault] << fault;
    return bits;
}

static void mark_rail(struct fabric *fabric, int rail, const struct criteria *criteria,
                      const struct baseline *baseline)
{
    struct figures usual = usual_on_rail(fabric, rail), none = {NAN, NAN};

    for (struct link *link = fabric->links; link < fabric->links + fabric->link_count; link++)
        if (link->rail == rail)
            link->faults = faults_of(
                link, criteria, baseline ? baseline_figures(baseline, fabric, link) : none, usual);
}

/* Higher is worse. */
static double severity(const struct link *link, enum fault fault)
{
    return fault == FAULT_LOW_BANDWIDTH ? 1 / tally_mean(&link->bandwidth)
                                        : tally_mean(&link->latency);
}

/* The severity beyond the widest gap among a rail's unusual results, or 0 if no gap is clear. */
static double beyond_widest_gap(const struct fabric *fabric, int rail, enum fault fault)
{
    double *values = allocate(fabric->link_count, sizeof *values);
    double widest = CLEAR_GAP, beyond = 0;
    size_t count = 0;

    for (const struct link *link = fabric->links; link < fabric->links + fabric->link_count; link++)
        if (link->rail == rail && link->faults >> fault & 1)
            values[count++] = severity(link, fault);
    summarize(values, count);
    for (size_t i = 1; i < count; i++) {
        if (values[i] / values[i - 1] > widest) {
            widest = values[i] / values[i - 1];
            beyond = values[i];
        }
    }
    free(values);
    return beyond;
}

/* A link that could not be measured speaks neither for nor against its hosts' speed. */
static size_t blame_rail(const struct fabric *fabric, int rail, enum fault fault,
                         double least_severity, struct suspect *suspects)
{
    struct evidence *evidence = allocate(fabric->link_count, sizeof *evidence);
    size_t count = 0;

    for (const struct link *link = fabric->links; link < fabric->links + fabric->link_count;
         link++) {
        bool is_bad = link->faults >> fault & 1 && !(severity(link, fault) < least_severity);

        if (link->rail == rail && (is_bad || link->bandwidth.count))
            evidence[count++] = (struct evidence){link->from, link->to, is_bad};
    }
    count = blame(evidence, count, fabric->timetable.hosts, suspects);
    free(evidence);
    return count;
}

static void find_on_rail(struct judgement *judgement, const struct fabric *fabric, int rail,
                         enum fault fault)
{
    struct suspect *suspects = allocate((size_t)fabric->timetable.hosts, sizeof *suspects);
    size_t count = blame_rail(fabric, rail, fault, 0, suspects);

    /* On a busy fabric, results that are merely poor would hide a host that is far worse. */
    if (count > 0 && suspects->scope == SCOPE_MANY && !(1 << fault & FAILING_FAULTS))
        count = blame_rail(fabric, rail, fault, beyond_widest_gap(fabric, rail, fault), suspects);
    for (size_t i = 0; i < count; i++)
        judgement->findings[judgement->count++] = (struct finding){fault, rail, suspects[i]};
    free(suspects);
}

static bool blames_nic_of(const struct finding *finding, int host)
{
    return finding->suspect.scope == SCOPE_NIC && finding->suspect.host == host;
}

/* If the findings from `first` on blame every one of a host's several NICs, they become one. */
static void merge_for_host(struct judgement *judgement, size_t first, const struct fabric *fabric,
                           int host)
{
    struct finding merged = {.suspect = {.scope = SCOPE_HOST, .host = host, .other = NO_HOST}};
    int nics = 0, blamed = 0;
    size_t kept = first;

    for (int rail = 0; rail < fabric->rails; rail++)
        nics += fabric_nic(fabric, rail, host)->exists;
    for (size_t i = first; i < judgement->count; i++)
        blamed += blames_nic_of(&judgement->findings[i], host);
    if (nics < 2 || blamed < nics)
        return;
    for (size_t i = first; i < judgement->count; i++) {
        const struct finding *finding = &judgement->findings[i];

        if (!blames_nic_of(finding, host)) {
            judgement->findings[kept++] = *finding;
            continue;
        }
        merged.fault = finding->fault;
        merged.suspect.results += finding->suspect.results;
        merged.suspect.bad += finding->suspect.bad;
        merged.suspect.bad_sent += finding->suspect.bad_sent;
    }
    judgement->findings[kept] = merged;
    judgement->count = kept + 1;
}

struct judgement judge(struct fabric *fabric, const struct criteria *criteria,
                       const struct baseline *baseline)
{
    size_t most = (size_t)fabric->rails * (size_t)fabric->timetable.hosts * FAULTS;
    struct judgement judgement = {.findings = allocate(most, sizeof *judgement.findings)};

    for (int rail = 0; rail < fabric->rails; rail++)
        mark_rail(fabric, rail, criteria, baseline);
    for (size_t i = 0; i < fabric->link_count; i++)
        judgement.failed_links += (fabric->links[i].faults & FAILING_FAULTS) != 0;
    for (enum fault fault = 0; fault < FAULTS; fault++) {
        size_t first = judgement.count;

        for (int rail = 0; rail < fabric->rails; rail++)
            find_on_rail(&judgement, fabric, rail, fault);
        for (int host = 0; host < fabric->timetable.hosts; host++)
            merge_for_host(&judgement, first, fabric, host);
    }
    return judgement;
}

static const char *direction_of(const struct suspect *suspect)
{
    return suspect->bad_sent == suspect->bad ? ", only when it sends"
           : suspect->bad_sent == 0          ? ", only when it receives"
                                             : "";
}

const char *finding_text(const struct finding *finding, const struct fabric *fabric,
                         char text[FINDING_BYTES])
{
    const struct suspect *suspect = &finding->suspect;
    char one[NIC_LABEL_BYTES] = "", other[NIC_LABEL_BYTES] = "", what[128];

    if (suspect->host != NO_HOST)
        fabric_label(fabric, finding->rail, suspect->host, one);
    if (suspect->other != NO_HOST)
        fabric_label(fabric, finding->rail, suspect->other, other);
    snprintf(what, sizeof what, "%s in %d of %d results", faults[finding->fault].words,
             suspect->bad, suspect->results);
    if (suspect->scope == SCOPE_NIC)
        snprintf(text, FINDING_BYTES, "%s: %s%s", one, what, direction_of(suspect));
    else if (suspect->scope == SCOPE_HOST)
        snprintf(text, FINDING_BYTES, "%s, on all its NICs: %s%s",
                 fabric->host_names[suspect->host], what, direction_of(suspect));
    else if (suspect->scope == SCOPE_PAIR)
        snprintf(text, FINDING_BYTES, "the way between %s and %s: %s; both do well with others",
                 one, other, what);
    else if (suspect->scope == SCOPE_EITHER)
        snprintf(text, FINDING_BYTES,
                 "%s, %s or the way between: %s; cannot tell which without more partners", one,
                 other, what);
    else
        snprintf(text, FINDING_BYTES,
                 "rail %d as a whole: %s; cannot tell which host, as none stands out",
                 finding->rail, what);
    return text;
}
