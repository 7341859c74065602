/* The text of `plait info --paths` for made-up clusters. */
#include "cli/host_list.h"
#include "cli/path_table.h"

#include "support/unit.h"

#include <stdbool.h>
#include <stdlib.h>

static void expect_list(const char **names, size_t count, const char *expected)
{
    char *list = host_list(names, count);
    assert_string_equal(list, expected);
    free(list);
}

#define EXPECT_LIST(expected, ...)                                                                 \
    expect_list((const char *[]){__VA_ARGS__},                                                     \
                sizeof((const char *[]){__VA_ARGS__}) / sizeof(char *), expected)

static void names_are_folded_into_ranges(void **state)
{
    (void)state;
    EXPECT_LIST("n[1,9-11]", "n10", "n9", "n1", "n11");
    EXPECT_LIST("login,n[008-010]", "n008", "login", "n010", "n009");
    EXPECT_LIST("n[010,9]", "n9", "n010");
    EXPECT_LIST("r1n[1-2].c3,r2n1.c3", "r1n1.c3", "r1n2.c3", "r2n1.c3");
}

static json_t *pair_of(int one, int other)
{
    return json_pack("[o, o]", json_sprintf("n%03d", one), json_sprintf("n%03d", other));
}

static json_t *new_path(const char *provider, bool is_rdma, const char *device, json_t *pairs)
{
    return json_pack("{s:{s:s, s:s, s:b, s:[{s:s, s:s}]}, s:o}", "path", "transport", "ofi",
                     "provider", provider, "rdma", is_rdma, "lanes", "device", device,
                     "peer_device", device, "pairs", pairs);
}

/* Of 200 hosts, 7 and 8 have fallen to TCP, and 20 cannot reach 30. */
static json_t *large_report(void)
{
    json_t *hosts = json_array(), *rdma = json_array(), *tcp = json_array();
    for (int one = 0; one < 200; one++) {
        json_array_append_new(hosts, json_sprintf("n%03d", one));
        for (int other = one + 1; other < 200; other++) {
            bool is_tcp = one == 7 || one == 8 || other == 7 || other == 8;
            if (one != 20 || other != 30)
                json_array_append_new(is_tcp ? tcp : rdma, pair_of(one, other));
        }
    }
    return json_pack("{s:i, s:o, s:[o, o], s:[{s:o, s:s}], s:[]}", "ranks", 200, "hosts", hosts,
                     "paths", new_path("verbs", true, "mlx5_0", rdma),
                     new_path("net", false, "eth0", tcp), "unreachable", "pair", pair_of(20, 30),
                     "reason", "no route", "unheard");
}

static void hundreds_of_hosts_fit_on_a_screen(void **state)
{
    (void)state;
    json_t *report = large_report();
    char *text;
    size_t length;
    FILE *out = open_memstream(&text, &length);
    print_path_table(out, report);
    fclose(out);
    assert_string_equal(text, "200 ranks on 200 hosts: n[000-199]\n"
                              "\n"
                              "ofi (verbs, RDMA) on mlx5_0: 19502 pairs\n"
                              "    between any two of n[000-006,009-199], but for 1 pair\n"
                              "\n"
                              "ofi (net) on eth0: 397 pairs\n"
                              "    between n007 and n[000-006,008-199]\n"
                              "    between n008 and n[000-006,009-199]\n"
                              "\n"
                              "unreachable: 1 pair\n"
                              "    between n020 and n030: no route\n");
    free(text);
    json_decref(report);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_are_folded_into_ranges),
        cmocka_unit_test(hundreds_of_hosts_fit_on_a_screen),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
