/* The timetables of `plait bench pairs`, and whom it blames for made-up results. */
#include "pairs/judge.h"
#include "pairs/tester.h"
#include "support.h"

#include "support/unit.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_HOSTS = 300, ALL_ROUNDS = 1000 };

static char names[MOST_HOSTS][8];
static const char *host_names[MOST_HOSTS];
static const struct criteria no_limits = {.min_bandwidth = NAN, .max_latency = NAN};

/* Timetables */

static void count_meetings(struct timetable timetable, int sent[][MOST_HOSTS])
{
    memset(sent, 0, (size_t)timetable.hosts * sizeof *sent);
    for (int round = 0; round < timetable.rounds; round++) {
        for (int from = 0; from < timetable.hosts; from++) {
            int to = timetable_receiver(&timetable, round, from);

            if (to == NO_HOST)
                continue;
            assert_in_range(to, 0, timetable.hosts - 1);
            assert_int_equal(timetable_receiver(&timetable, round, to),
                             timetable.traffic == TRAFFIC_INCAST ? NO_HOST : from);
            sent[from][to]++;
        }
    }
}

static void all_who_should_meet_do_so_once(void **state)
{
    static int sent[MOST_HOSTS][MOST_HOSTS];

    (void)state;
    for (int hosts = 2; hosts < 70; hosts++) {
        for (enum traffic traffic = 0; traffic < TRAFFIC_KINDS; traffic++) {
            int groups = traffic == TRAFFIC_INCAST ? 1 + (hosts - 1) / LARGEST_INCAST_GROUP : 1;

            count_meetings(timetable_plan(traffic, hosts, ALL_ROUNDS), sent);
            for (int i = 0; i < hosts * hosts; i++) {
                int from = i / hosts, to = i % hosts;
                bool meet = traffic == TRAFFIC_BISECTION ? (from < hosts / 2) != (to < hosts / 2)
                                                         : from != to && (from - to) % groups == 0;

                assert_int_equal(sent[from][to], meet);
            }
        }
    }
}

static void few_rounds_give_each_host_distinct_partners(void **state)
{
    static int sent[MOST_HOSTS][MOST_HOSTS];

    (void)state;
    count_meetings(timetable_plan(TRAFFIC_PAIRS, MOST_HOSTS, 15), sent);
    for (int from = 0; from < MOST_HOSTS; from++) {
        int partners = 0;

        for (int to = 0; to < MOST_HOSTS; to++)
            partners += sent[from][to] == 1;
        assert_int_equal(partners, 15);
    }
}

/* Blame */

static void make_with(struct fabric *fabric, enum traffic traffic, int hosts,
                      const struct nic_list *const *lists)
{
    int host_of_rank[MOST_HOSTS];

    for (int host = 0; host < hosts; host++) {
        snprintf(names[host], sizeof names[host], "h%d", host);
        host_names[host] = names[host];
        host_of_rank[host] = host;
    }
    fabric_init(fabric, timetable_plan(traffic, hosts, 15), host_names, lists, host_of_rank, hosts);
}

/* Links run at 100 bytes a second, and at a tenth of that for each step of slowness. */
typedef int selector(const struct link *link);

static void expect_with(const struct criteria *criteria, int hosts, int rails, selector *slowness,
                        const char *expected)
{
    const struct nic_list nics = {rails, {{.name = "a"}, {.name = "b"}}};
    const struct nic_list *lists[MOST_HOSTS];
    struct fabric fabric;
    char all[4 * FINDING_BYTES] = "", text[FINDING_BYTES];

    for (int host = 0; host < hosts; host++)
        lists[host] = &nics;
    make_with(&fabric, criteria->traffic, hosts, lists);
    for (struct link *link = fabric.links; link < fabric.links + fabric.link_count; link++) {
        tally_add(&link->bandwidth, 100 / pow(10, slowness(link)));
        tally_add(&link->latency, 1);
    }

    struct judgement judgement = judge(&fabric, criteria, NULL);
    for (size_t i = 0; i < judgement.count; i++)
        snprintf(all + strlen(all), sizeof all - strlen(all), "%s%s", i ? "\n" : "",
                 finding_text(&judgement.findings[i], &fabric, text));
    assert_string_equal(all, expected);
    assert_int_equal(judgement.failed_links > 0, !isnan(criteria->min_bandwidth));
    free(judgement.findings);
    fabric_release(&fabric);
}

static void expect(int hosts, int rails, selector *slowness, const char *expected)
{
    expect_with(&no_limits, hosts, rails, slowness, expected);
}

#define SELECTOR(name, condition)                                                                  \
    static int name(const struct link *link)                                                       \
    {                                                                                              \
        return condition;                                                                          \
    }
#define TOUCHES(host) (link->from == (host) || link->to == (host))
#define SLOW "unusually low bandwidth in "

SELECTOR(nothing, link->from < 0)
SELECTOR(everything, link->from >= 0)
SELECTOR(host_1, TOUCHES(1))
SELECTOR(from_1, link->from == 1)
SELECTOR(to_1, link->to == 1)
SELECTOR(nic_1b, TOUCHES(1) && link->rail == 1)
SELECTOR(hosts_1_and_2, TOUCHES(1) || TOUCHES(2))
SELECTOR(pair_1_2, TOUCHES(1) && TOUCHES(2))
SELECTOR(host_0_and_pair_1_2, TOUCHES(0) || pair_1_2(link))
SELECTOR(now_and_then_1, TOUCHES(1) && link->round < 3)
SELECTOR(to_1_amid_noise, 2 * to_1(link) + (link->from == 2 && link->to == 0))
SELECTOR(scattered, scramble((uint64_t)link->from *MOST_HOSTS + (uint64_t)link->to) % 40 == 0)
SELECTOR(host_1_and_scattered, host_1(link) || scattered(link))
SELECTOR(between_switches, link->from / 4 != link->to / 4)

static void a_slow_host_or_nic_is_named(void **state)
{
    (void)state;
    expect(8, 2, nothing, "");
    expect(3, 1, host_1, "h1 a: " SLOW "4 of 4 results");
    expect(MOST_HOSTS, 1, host_1, "h1 a: " SLOW "30 of 30 results");
    expect(4, 1, from_1, "h1 a: " SLOW "3 of 6 results, only when it sends");
    expect(4, 2, nic_1b, "h1 b: " SLOW "6 of 6 results");
    expect(4, 2, host_1, "h1, on all its NICs: " SLOW "12 of 12 results");
    expect(3, 1, to_1_amid_noise, "h1 a: " SLOW "2 of 4 results, only when it receives");
    expect(16, 1, now_and_then_1, "h1 a: " SLOW "6 of 30 results");
}

static void several_faults_are_told_apart(void **state)
{
    (void)state;
    expect(5, 1, hosts_1_and_2, "h1 a: " SLOW "8 of 8 results\nh2 a: " SLOW "6 of 6 results");
    expect(3, 1, pair_1_2,
           "the way between h1 a and h2 a: " SLOW "2 of 2 results; both do well with others");
    expect(6, 1, host_0_and_pair_1_2,
           "h0 a: " SLOW "10 of 10 results\n"
           "the way between h1 a and h2 a: " SLOW "2 of 2 results; both do well with others");
}

static void nobody_is_named_without_evidence(void **state)
{
    struct criteria limited = {.min_bandwidth = 50, .max_latency = NAN};

    (void)state;
    expect(2, 1, from_1,
           "h0 a, h1 a or the way between: " SLOW
           "1 of 2 results; cannot tell which without more partners");
    expect(8, 1, between_switches,
           "rail 0 as a whole: " SLOW
           "32 of 56 results; cannot tell which host, as none stands out");
    expect(MOST_HOSTS, 1, host_1_and_scattered,
           "h1 a: " SLOW "30 of 30 results\nrail 0 as a whole: " SLOW
           "96 of 4470 results; cannot tell which host, as none stands out");
    expect_with(&limited, 4, 1, everything,
                "rail 0 as a whole: bandwidth below the limit in 12 of 12 results; cannot tell "
                "which host, as none stands out");
}

static void the_other_patterns_name_a_host_too(void **state)
{
    struct criteria criteria = no_limits;

    (void)state;
    criteria.traffic = TRAFFIC_BISECTION;
    expect_with(&criteria, 4, 1, host_1, "h1 a: " SLOW "4 of 4 results");
    criteria.traffic = TRAFFIC_INCAST;
    expect_with(&criteria, 40, 1, to_1, "h1 a: " SLOW "19 of 38 results, only when it receives");
}

/* Rails */

static void nics_are_matched_by_name_or_else_by_order(void **state)
{
    const struct nic_list both = {2, {{.name = "a"}, {.name = "b"}}}, second = {1, {{.name = "b"}}};
    const struct nic_list others = {2, {{.name = "x"}, {.name = "a"}}};
    struct fabric fabric;

    (void)state;
    make_with(&fabric, TRAFFIC_PAIRS, 4,
              (const struct nic_list *[]){&second, &both, &others, NULL});
    assert_int_equal(fabric.rails, 2);
    assert_true(fabric_nic(&fabric, 0, 0)->is_missing);
    assert_string_equal(fabric_nic(&fabric, 1, 0)->name, "b");
    assert_string_equal(fabric_nic(&fabric, 1, 2)->name, "a");
    assert_int_equal(fabric_nic(&fabric, 1, 3)->index, NO_NIC);
    assert_int_equal(fabric.link_count, 2 * 12);
    fabric_release(&fabric);
}

static void a_nic_that_few_hosts_have_is_not_missed(void **state)
{
    const struct nic_list both = {2, {{.name = "a"}, {.name = "b"}}}, one = {1, {{.name = "a"}}};
    struct fabric fabric;

    (void)state;
    make_with(&fabric, TRAFFIC_PAIRS, 5,
              (const struct nic_list *[]){&one, &both, &one, &both, &one});
    assert_false(fabric_nic(&fabric, 1, 0)->exists);
    assert_int_equal(fabric.link_count, 20 + 2);
    fabric_release(&fabric);
}

static void the_nearest_rank_tests_a_nic(void **state)
{
    const struct nic_list near_a = {2, {{.name = "a"}, {.name = "b", .distance = 1}}};
    const struct nic_list near_b = {2, {{.name = "a", .distance = 1}, {.name = "b"}}};
    struct fabric fabric;

    (void)state;
    fabric_init(&fabric, timetable_plan(TRAFFIC_PAIRS, 2, 1), host_names,
                (const struct nic_list *[]){&near_b, &near_a, &near_a}, (int[]){0, 1, 0}, 3);
    assert_int_equal(fabric_nic(&fabric, 0, 0)->rank, 2);
    assert_int_equal(fabric_nic(&fabric, 1, 0)->rank, 0);
    assert_int_equal(fabric_nic(&fabric, 1, 1)->rank, 1);
    fabric_release(&fabric);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(all_who_should_meet_do_so_once),
        cmocka_unit_test(few_rounds_give_each_host_distinct_partners),
        cmocka_unit_test(a_slow_host_or_nic_is_named),
        cmocka_unit_test(several_faults_are_told_apart),
        cmocka_unit_test(nobody_is_named_without_evidence),
        cmocka_unit_test(the_other_patterns_name_a_host_too),
        cmocka_unit_test(nics_are_matched_by_name_or_else_by_order),
        cmocka_unit_test(a_nic_that_few_hosts_have_is_not_missed),
        cmocka_unit_test(the_nearest_rank_tests_a_nic),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
