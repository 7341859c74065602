/* Placements on made-up machines. */
#include "support/random.h"
#include "support/unit.h"
#include "transport/topology/dump.h"

#include <plait/topology.h>

#include <hwloc.h>

#include <stdio.h>
#include <string.h>

#define NVIDIA "0302 [10de:2335]"
#define INFINIBAND "0207 [15b3:1021]"
#define ETHERNET "0200 [8086:1533]"
#define GPU(at, number, behind)                                                                    \
    {                                                                                              \
        .node = (at), .bus = (number), .type = NVIDIA, .pci_switch = (behind)                      \
    }
#define NIC(at, number, ...)                                                                       \
    {                                                                                              \
        .node = (at), .bus = (number), .type = INFINIBAND, .name = __VA_ARGS__                     \
    }
#define SHAPE(s, n, c, t)                                                                          \
    .sockets = (s), .nodes_per_socket = (n), .cores_per_node = (c), .threads_per_core = (t)
#define BOUND(...) ((const char *[]){__VA_ARGS__})

enum { MOST_RANKS = 40 };

/* Each GPU shares a switch with one NIC. */
static const struct blueprint rails = {
    SHAPE(2, 1, 4, 2), .cards = {GPU(0, 0x10, 1), NIC(0, 0x11, "mlx0", .pci_switch = 1),
                                 GPU(0, 0x20, 2), NIC(0, 0x21, "mlx1", .pci_switch = 2),
                                 GPU(1, 0x30, 3), NIC(1, 0x31, "mlx2", .pci_switch = 3),
                                 GPU(1, 0x40, 4), NIC(1, 0x41, "mlx3", .pci_switch = 4)}};

static plait_placement *place(const char *file, int ranks, const char *const *bindings)
{
    plait_placement *placement = NULL;
    if (plait_placement_create(file, ranks, bindings, &placement) != PLAIT_OK)
        fail_msg("%s", plait_last_error());
    return placement;
}

static void assert_mentions(const char *text, const char *words)
{
    if (strstr(text, words) == NULL)
        fail_msg("\"%s\" does not mention \"%s\"", text, words);
}

/* `expected` is "cpus numa gpu's-bus nics" for each rank, without absent devices, between bars.
 * `reason` is part of one of the last rank's. */
static void expect_from(const char *file, const char *const *bindings, const char *expected,
                        const char *reason)
{
    int ranks = 1;
    for (const char *bar = expected; (bar = strchr(bar, '|')) != NULL; bar++)
        ranks++;
    plait_placement *placement = place(file, ranks, bindings);
    char text[1024];
    FILE *stream = fmemopen(text, sizeof text, "w");
    const plait_place *at = NULL;
    for (int rank = 0; rank < ranks; rank++) {
        at = plait_placement_at(placement, rank);
        fprintf(stream, "%s%s %d", rank > 0 ? " | " : "", at->cpus, at->numa);
        if (at->gpu != NULL)
            fprintf(stream, " %.2s", at->gpu + strlen("0000:"));
        for (int i = 0; i < at->nic_count; i++)
            fprintf(stream, " %s", at->nics[i]);
        assert_null(at->nics[at->nic_count]);
    }
    fclose(stream);
    assert_string_equal(text, expected);
    snprintf(text, sizeof text, "%s. %s. %s. %s.", at->why_cpus, at->why_numa, at->why_gpu,
             at->why_nics);
    assert_mentions(text, reason);
    plait_placement_free(placement);
}

static void expect(const struct blueprint *machine, const char *expected, const char *reason)
{
    expect_from(dump(machine), NULL, expected, reason);
}

static void cores_without_devices(void **state)
{
    (void)state;
    struct blueprint machine = {SHAPE(2, 1, 2, 2)};
    expect(&machine, "0-7 0", "span several nodes");
    expect(&machine, "0-3 0 | 4-7 1", "no GPU. the machine has no NIC");
    expect(&machine, "0-1 0 | 2-3 0 | 4-7 1", "2 of the 4 cores");
    expect(&machine, "0 0 | 1 0 | 2 0 | 3 0 | 4-5 1 | 6 1 | 7 1", "1 hardware thread");
    machine = (struct blueprint){SHAPE(1, 1, 2, 1)};
    expect(&machine, "0 0 | 1 0 | 1 0", "shared with 1 other rank");
}

static void gpus_with_their_own_nics(void **state)
{
    (void)state;
    expect(&rails, "0-7 0 10 mlx0", "on its GPU's PCI switch");
    expect(&rails, "0-7 0 10 mlx0 | 8-15 1 30 mlx2", "not shared");
    expect(&rails, "0-3 0 10 mlx0 | 4-7 0 20 mlx1 | 8-11 1 30 mlx2 | 12-15 1 40 mlx3",
           "near its GPU");
    expect(&rails,
           "0-1 0 10 mlx0 | 2-3 0 10 mlx0 | 4-7 0 20 mlx1 | 8-11 1 30 mlx2 | 12-15 1 40 mlx3",
           "not shared");
}

static void gpus_follow_the_bindings(void **state)
{
    (void)state;
    const char *file = dump(&rails);
    expect_from(file, BOUND("8-15", "0-7", "8-15", "0-7"),
                "8-11 1 40 mlx3 | 0-3 0 20 mlx1 | 12-15 1 30 mlx2 | 4-7 0 10 mlx0",
                "local to its cores");
    expect_from(file, BOUND("8-9", "10-11"), "8-9 1 40 mlx3 | 10-11 1 30 mlx2", "the one core");
    expect_from(file, BOUND("0", "1", "2"), "0 0 10 mlx0 | 1 0 20 mlx1 | 2 0 30 mlx2",
                "the nearest that it need not share");
    expect_from(file, BOUND(NULL, "0-1"), "2-7 0 10 mlx0 | 0-1 0 20 mlx1", "not shared");
}

static void a_far_core_is_better_than_a_shared_one(void **state)
{
    (void)state;
    struct blueprint machine = {SHAPE(2, 1, 2, 1), .cards = {GPU(1, 0x10, 0)}};
    expect(&machine, "2 1 10 | 3 1 10", "shared with 1 other");
    expect(&machine, "2 1 10 | 3 1 10 | 0 0 10 | 1 0 10", "other ranks fill those nearer");
}

static void the_cgroup_is_kept(void **state)
{
    (void)state;
    struct blueprint machine = rails;
    machine.allowed_cpus = "8-11";
    expect(&machine, "8-9 1 40 mlx3 | 10-11 1 30 mlx2", "1 of the 2 cores");
    expect_from(dump(&machine), BOUND("0-9"), "8-9 1 30 mlx2", "the one core");
    machine.forbidden_nodes = 1 << 1;
    expect(&machine, "8-11 0 30 mlx2", "none is local to its cores");
}

static void odd_memory(void **state)
{
    (void)state;
    struct blueprint machine = {SHAPE(2, 2, 2, 1), .nodes_without_cores = 0xd,
                                .cards = {GPU(0, 0x20, 0), GPU(3, 0x10, 0)}};
    expect(&machine, "0-1 1 20", "on its GPU's socket. local to its cores; its GPU is on node 0");
    expect(&machine, "0 1 10 | 1 1 20", "on its cores' socket");
    machine = (struct blueprint){SHAPE(2, 2, 1, 1), .nodes_without_memory = 1 << 3};
    expect(&machine, "0 0 | 1 1 | 2 2 | 3 2", "the nearest usable memory");
    machine.extra_memory = "NVM";
    expect(&machine, "0 0 | 1 1 | 2 2 | 3 2", "the nearest usable memory");
    machine = (struct blueprint){SHAPE(2, 2, 1, 1), .extra_memory = ""};
    expect(&machine, "0-1 0 | 2-3 2", "span several nodes");
}

static void equally_near_nics_take_turns(void **state)
{
    (void)state;
    struct blueprint machine = {
        SHAPE(2, 1, 2, 1),
        .cards = {NIC(0, 0x30, "mlxC"), NIC(0, 0x10, "mlxA"), NIC(0, 0x20, "mlxB")}};
    expect(&machine,
           "0 0 mlxA mlxB mlxC | 1 0 mlxB mlxC mlxA | 2 1 mlxC mlxA mlxB | 3 1 mlxA mlxB mlxC",
           "far from its cores; 3 are as near");
    machine.cards[0].node = 1;
    expect(&machine, "0 0 mlxA mlxB | 1 0 mlxB mlxA | 2-3 1 mlxC", "local to its cores");
    expect(&machine, "0-3 0 mlxA mlxB mlxC", "none is nearer");
}

static void lesser_nics_are_passed_over(void **state)
{
    (void)state;
    struct blueprint machine = {
        SHAPE(2, 1, 1, 1), .cards = {{.node = 0, .bus = 0x10, .type = ETHERNET, .name = "eth0"},
                                     NIC(0, 0x20, "mlx0", .speed = 8),
                                     NIC(1, 0x30, "mlx1", .speed = 32)}};
    expect(&machine, "0 0 mlx1 | 1 1 mlx1", "local to its cores");
    machine.cards[1].speed = 16;
    expect(&machine, "0 0 mlx0 | 1 1 mlx1", "local to its cores");
    machine.cards[1].type = NULL;
    expect(&machine, "0-1 0 eth0", "no RDMA NIC");
}

static void ports_that_are_down(void **state)
{
    (void)state;
    struct blueprint machine = {
        SHAPE(2, 1, 1, 1), .cards = {NIC(0, 0x10, "mlx0", .is_down = true), NIC(0, 0x20, "mlx1"),
                                     NIC(1, 0x30, "mlx2", .is_down = true)}};
    expect(&machine, "0 0 mlx1 | 1 1 mlx2", "DOWN in this dump");
    setenv("HWLOC_XMLFILE", dump(&machine), 1); /* now it stands for the running machine */
    expect_from(NULL, NULL, "0 0 mlx1 | 1 1 mlx1", "passed over 2 that are down");
    unsetenv("HWLOC_XMLFILE");
}

static void only_gpus_count_as_gpus(void **state)
{
    (void)state;
    static const struct {
        const char *type;
        int bus;
        const char *plan;
    } cases[] = {{"0300 [10de:2684]", 1, "0 0 01"}, {"0380 [1002:740c]", 1, "0 0 01"},
                 {"1200 [1002:74a1]", 1, "0 0 01"}, {"0380 [8086:0bd5]", 1, "0 0 01"},
                 {"0300 [8086:4680]", 0, "0 0"},    {"0300 [1a03:2000]", 1, "0 0"},
                 {"0300 [1002:515e]", 1, "0 0"},    {"0680 [10de:22a3]", 1, "0 0"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        struct blueprint machine = {SHAPE(1, 1, 1, 1),
                                    .cards = {{.bus = cases[i].bus, .type = cases[i].type}}};
        expect(&machine, cases[i].plan, "no NIC");
    }
}

static unsigned long mask_of(const char *list)
{
    hwloc_bitmap_t set = hwloc_bitmap_alloc();
    assert_int_equal(hwloc_bitmap_list_sscanf(set, list), 0);
    unsigned long mask = hwloc_bitmap_to_ulong(set);
    hwloc_bitmap_free(set);
    return mask;
}

/* The GPUs are on buses 1 to `gpus`. */
static void check_promises(const char *file, int ranks, const char *const *bindings, int gpus,
                           int cores)
{
    plait_placement *placement = place(file, ranks, bindings);
    unsigned long used = 0;
    int users[MOST_CARDS] = {0};
    for (int rank = 0; rank < ranks; rank++) {
        const plait_place *at = plait_placement_at(placement, rank);
        unsigned long cpus = mask_of(at->cpus);
        assert_true(cpus != 0 && at->local_rank == rank && at->local_ranks == ranks);
        assert_true(bindings == NULL || (cpus & ~mask_of(bindings[rank])) == 0);
        assert_true(bindings != NULL || ranks > cores || (cpus & used) == 0);
        assert_true((at->gpu != NULL) == (gpus > 0));
        users[at->gpu != NULL ? strtol(at->gpu + strlen("0000:"), NULL, 16) : 0]++;
        used |= cpus;
    }
    for (int bus = 1; bus <= gpus; bus++)
        assert_in_range(users[bus], ranks / gpus, (ranks + gpus - 1) / gpus);
    assert_null(plait_placement_at(placement, ranks));
    plait_placement_free(placement);
}

static int draw(prng *random, int least, int most)
{
    return least + (int)prng_below(random, (uint64_t)most - (uint64_t)least + 1);
}

static void random_machines_keep_the_promises(void **state)
{
    (void)state;
    prng random = prng_seeded(1);
    for (int round = 0; round < 100; round++) {
        struct blueprint machine = {.sockets = draw(&random, 1, 2)};
        machine.nodes_per_socket = draw(&random, 1, 2);
        machine.cores_per_node = draw(&random, 1, 4);
        machine.threads_per_core = draw(&random, 1, 2);
        int nodes = machine.sockets * machine.nodes_per_socket, gpus = draw(&random, 0, 6);
        int cores = nodes * machine.cores_per_node, last = cores * machine.threads_per_core - 1;
        for (int i = 0; i < gpus; i++)
            machine.cards[i] = (struct card)GPU(draw(&random, 0, nodes - 1), i + 1, 0);
        char texts[MOST_RANKS][32];
        const char *bindings[MOST_RANKS];
        for (int rank = 0; rank < MOST_RANKS; rank++) {
            int first = draw(&random, 0, last);
            snprintf(texts[rank], sizeof *texts, "%d-%d", first, draw(&random, first, last));
            bindings[rank] = texts[rank];
        }
        const char *file = dump(&machine);
        check_promises(file, draw(&random, 1, cores), NULL, gpus, cores);
        check_promises(file, draw(&random, cores, MOST_RANKS), NULL, gpus, cores);
        check_promises(file, draw(&random, 1, MOST_RANKS), bindings, gpus, cores);
    }
}

static void refuses(const char *file, int ranks, const char *binding, plait_status status,
                    const char *words)
{
    plait_placement *placement = NULL;
    assert_int_equal(plait_placement_create(file, ranks, &binding, &placement), status);
    assert_mentions(plait_last_error(), words);
    assert_null(placement);
}

static void bad_input(void **state)
{
    (void)state;
    const char *file = dump(&rails);
    refuses(file, 0, NULL, PLAIT_ERR_INVALID, "1 to 4096");
    refuses(file, PLAIT_PLACEMENT_MAX_RANKS + 1, NULL, PLAIT_ERR_INVALID, "1 to 4096");
    const char *lists[] = {"", "0-", "-1", "3-1", "0,", "1x", "0x3", "99999999999999999999"};
    for (size_t i = 0; i < sizeof lists / sizeof *lists; i++)
        refuses(file, 1, lists[i], PLAIT_ERR_INVALID, "not a list");
    refuses(file, 1, "16-99", PLAIT_ERR_RANGE, "allows no processor");
    refuses("", 1, NULL, PLAIT_ERR_INVALID, "No such file");
    assert_int_equal(plait_placement_create(file, 1, NULL, NULL), PLAIT_ERR_INVALID);
    assert_int_equal(plait_place_bind(NULL), PLAIT_ERR_INVALID);
    assert_int_equal(plait_place_bind(&(plait_place){.cpus = "65535"}), PLAIT_ERR_SYSTEM);
    assert_null(plait_placement_at(NULL, 0));
    plait_placement_free(NULL);
}

int main(void)
{
    setenv("HWLOC_PLUGINS_PATH", "", 0); /* or hwloc would load them anew for every machine */
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cores_without_devices),
        cmocka_unit_test(gpus_with_their_own_nics),
        cmocka_unit_test(gpus_follow_the_bindings),
        cmocka_unit_test(a_far_core_is_better_than_a_shared_one),
        cmocka_unit_test(the_cgroup_is_kept),
        cmocka_unit_test(odd_memory),
        cmocka_unit_test(equally_near_nics_take_turns),
        cmocka_unit_test(lesser_nics_are_passed_over),
        cmocka_unit_test(ports_that_are_down),
        cmocka_unit_test(only_gpus_count_as_gpus),
        cmocka_unit_test(random_machines_keep_the_promises),
        cmocka_unit_test(bad_input),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
