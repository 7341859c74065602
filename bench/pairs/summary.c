#include "summary.h"

#include "../route.h"
#include "../statistics.h"
#include "../support.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_ROWS = 12, MOST_FINDINGS = 40 };

static const char *plural(size_t count)
{
    return count == 1 ? "" : "s";
}

static void print_missing_nics(const struct fabric *fabric)
{
    size_t missing = 0;

    for (int rail = 0; rail < fabric->rails; rail++) {
        int model = 0;

        while (!fabric_nic(fabric, rail, model)->exists)
            model++;
        for (int host = 0; host < fabric->timetable.hosts; host++)
            if (!fabric_nic(fabric, rail, host)->exists && missing++ < MOST_ROWS)
                printf("# %s has no NIC on rail %d, where %s has %s\n", fabric->host_names[host],
                       rail, fabric->host_names[model], fabric_nic(fabric, rail, model)->name);
    }
    if (missing > MOST_ROWS)
        printf("# and %zu more NICs are missing\n", missing - MOST_ROWS);
}

void summary_print_plan(const struct fabric *fabric)
{
    const struct timetable *timetable = &fabric->timetable;

    printf("# plait %s: %s on %d hosts, %d NIC%s each, %d round%s", plait_version(),
           traffic_name(timetable->traffic), timetable->hosts, fabric->rails,
           plural((size_t)fabric->rails), timetable->rounds, plural((size_t)timetable->rounds));
    if (timetable->rounds < timetable->all_rounds)
        printf(" of the %d that --rounds could ask for", timetable->all_rounds);
    putchar('\n');
    print_missing_nics(fabric);
    fflush(stdout);
}

void summary_print_trouble(FILE *file, const struct fabric *fabric, const struct link *link)
{
    char from[NIC_LABEL_BYTES], to[NIC_LABEL_BYTES];

    fabric_label(fabric, link->rail, link->from, from);
    fabric_label(fabric, link->rail, link->to, to);
    if (link->silences)
        fprintf(file, "silent: %s to %s: %s\n", from, to, link->reason);
    if (link->wrong_bytes)
        fprintf(file, "wrong data: %s to %s: %" PRIu64 " byte%s\n", from, to, link->wrong_bytes,
                plural(link->wrong_bytes));
    fflush(file);
}

static void print_figure(double value)
{
    if (isnan(value))
        printf(" %9s", "-");
    else
        printf(" %9.*f", 3 - (value >= 10) - (value >= 100) - (value >= 1000), value);
}

static void print_spread(double *values, size_t count)
{
    struct summary summary =
        count ? summarize(values, count) : (struct summary){.min = NAN, .p50 = NAN, .max = NAN};

    print_figure(summary.min);
    print_figure(summary.p50);
    print_figure(summary.max);
}

static void print_rail(const struct fabric *fabric, int rail)
{
    double *bandwidths = allocate(fabric->link_count, sizeof(double));
    double *latencies = allocate(fabric->link_count, sizeof(double));
    size_t links = 0, measured = 0, failed = 0;
    const json_t *route = NULL;
    bool varies = false;
    char text[ROUTE_TEXT_BYTES];

    for (const struct link *link = fabric->links; link < fabric->links + fabric->link_count;
         link++) {
        if (link->rail != rail)
            continue;
        links++;
        failed += (link->faults & FAILING_FAULTS) != 0;
        route = route ? route : link->route;
        varies |= link->route && link->route != route;
        bandwidths[measured] = tally_mean(&link->bandwidth) / 1e9;
        latencies[measured] = tally_mean(&link->latency) * 1e6;
        measured += link->bandwidth.count > 0;
    }
    printf("%6d %7zu %6zu", rail, links, failed);
    print_spread(bandwidths, measured);
    print_spread(latencies, measured);
    printf("  %s%s\n", route ? route_text(route, text) : "-", varies ? ", and others" : "");
    free(bandwidths);
    free(latencies);
}

static void print_rails(const struct fabric *fabric)
{
    printf("\n# %19s %-29s %s\n", "",
           fabric->timetable.traffic == TRAFFIC_INCAST ? " GB/s into the receiver"
                                                       : " GB/s in one direction",
           " latency in us, one way");
    printf("# %4s %7s %6s %9s %9s %9s %9s %9s %9s  %s\n", "rail", "results", "failed", "min",
           "median", "max", "min", "median", "max", "path");
    for (int rail = 0; rail < fabric->rails; rail++)
        print_rail(fabric, rail);
}

static void print_bisection(const struct fabric *fabric, int rail)
{
    size_t rounds = (size_t)fabric->timetable.rounds;
    double *sums = allocate(rounds, sizeof *sums);

    for (const struct link *link = fabric->links; link < fabric->links + fabric->link_count; link++)
        if (link->rail == rail && link->bandwidth.count)
            sums[link->round] += tally_mean(&link->bandwidth) / 1e9;

    struct summary summary = summarize(sums, rounds);
    printf("# rail %d carries %.4g GB/s between the halves, both ways together; %.4g in its worst "
           "round\n",
           rail, summary.p50, summary.min);
    free(sums);
}

/* Those that failed, then those that stand out, and within each the slowest. */
static int compare_links(const void *one, const void *other)
{
    const struct link *a = one, *b = other;
    int a_grade = !!(a->faults & FAILING_FAULTS) + !!a->faults;
    int b_grade = !!(b->faults & FAILING_FAULTS) + !!b->faults;

    if (a_grade != b_grade)
        return b_grade - a_grade;
    return (a->bandwidth.least > b->bandwidth.least) - (a->bandwidth.least < b->bandwidth.least);
}

static void print_link(const struct fabric *fabric, const struct link *link, int width)
{
    char label[NIC_LABEL_BYTES];
    const char *separator = "  ";

    printf("  %-*s", width, fabric_label(fabric, link->rail, link->from, label));
    printf("  %-*s", width, fabric_label(fabric, link->rail, link->to, label));
    print_figure(link->bandwidth.count ? link->bandwidth.least / 1e9 : NAN);
    print_figure(link->latency.count ? link->latency.most * 1e6 : NAN);
    for (enum fault fault = 0; fault < FAULTS; fault++) {
        if (link->faults >> fault & 1) {
            printf("%s%s", separator, fault_name(fault));
            separator = ", ";
        }
    }
    putchar('\n');
}

static int label_width(const struct fabric *fabric)
{
    char label[NIC_LABEL_BYTES];
    size_t width = strlen("from");

    for (int rail = 0; rail < fabric->rails; rail++)
        for (int host = 0; host < fabric->timetable.hosts; host++)
            if (strlen(fabric_label(fabric, rail, host, label)) > width)
                width = strlen(label);
    return (int)width;
}

static void print_worst_links(const struct fabric *fabric)
{
    size_t count = fabric->link_count, shown = count < MOST_ROWS ? count : MOST_ROWS;
    struct link *sorted = allocate(count, sizeof *sorted);
    int width = label_width(fabric);

    memcpy(sorted, fabric->links, count * sizeof *sorted);
    qsort(sorted, count, sizeof *sorted, compare_links);
    putchar('\n');
    if (shown < count)
        printf("# The worst %zu of %zu results; --json and --save give them all.\n", shown, count);
    if (fabric->passes > 1)
        printf("# Each figure is the worst of %u passes.\n", fabric->passes);
    printf("# %-*s  %-*s %9s %9s  %s\n", width, "from", width, "to", "GB/s", "us", "faults");
    for (size_t i = 0; i < shown; i++)
        print_link(fabric, &sorted[i], width);
    free(sorted);
}

static void print_findings(const struct fabric *fabric, const struct judgement *judgement)
{
    char text[FINDING_BYTES];

    putchar('\n');
    for (size_t i = 0; i < judgement->count && i < MOST_FINDINGS; i++)
        printf("%s: %s\n", 1 << judgement->findings[i].fault & FAILING_FAULTS ? "fault" : "warning",
               finding_text(&judgement->findings[i], fabric, text));
    if (judgement->count > MOST_FINDINGS)
        printf("# and %zu more, which --json and --save give\n", judgement->count - MOST_FINDINGS);
    if (judgement->failed_links)
        printf("FAILED: %zu of %zu results", judgement->failed_links, fabric->link_count);
    else
        printf("passed: %zu results", fabric->link_count);
    printf(", in %u pass%s and %.1f s\n", fabric->passes, fabric->passes == 1 ? "" : "es",
           fabric->seconds);
}

void summary_print(const struct fabric *fabric, const struct judgement *judgement)
{
    print_rails(fabric);
    for (int rail = 0; rail < fabric->rails && fabric->timetable.traffic == TRAFFIC_BISECTION;
         rail++)
        print_bisection(fabric, rail);
    print_worst_links(fabric);
    print_findings(fabric, judgement);
    fflush(stdout);
}
