/* Across nodes, cost picks an algorithm with few rounds for small data, and one that moves few
 * bytes for large. */
#include "suite.h"

/* Each is a list of names, with a space after every one. */
static const struct choice {
    enum kind kind;
    const char *small, *large;
} flat[] = {{BROADCAST, "binomial ", "chain binary "},
            {REDUCE, "binomial ", "chain binary rabenseifner "},
            {ALLREDUCE, "multiplying ", "ring rabenseifner direct "},
            {SCAN, "doubling ", "chain "},
            {REDUCE_SCATTER, "bruck direct ", "ring direct "},
            {ALLGATHER, "bruck direct ", "ring direct "}},
  hierarchical[] = {{ALLREDUCE, "leaders ", "striped "},
                    {ALLGATHER, "leaders ", "striped "},
                    {ALLTOALL, "leaders ", "direct "}};

static void issue(const struct team *team, enum kind kind, void *data, size_t bytes)
{
    plait_group *group = team->group;
    const size_t share = bytes / (size_t)team->size;
    CHECK_OK(kind == BROADCAST ? plait_broadcast(group, data, bytes, PLAIT_UINT8, 0, NULL)
             : kind == REDUCE
                 ? plait_reduce(group, data, data, bytes, PLAIT_UINT8, PLAIT_SUM, 0, NULL)
             : kind == ALLREDUCE
                 ? plait_allreduce(group, data, data, bytes, PLAIT_UINT8, PLAIT_SUM, NULL)
             : kind == SCAN ? plait_scan(group, data, data, bytes, PLAIT_UINT8, PLAIT_SUM, NULL)
             : kind == ALLGATHER ? plait_allgather(group, data, data, share, PLAIT_UINT8, NULL)
             : kind == ALLTOALL
                 ? plait_alltoall(group, data, data, share, PLAIT_UINT8, NULL)
                 : plait_reduce_scatter(group, data, data, share, PLAIT_UINT8, PLAIT_SUM, NULL));
}

static void expect(const struct team *team, enum kind kind, void *data, size_t bytes,
                   const char *names)
{
    char name[32];
    issue(team, kind, data, bytes);
    snprintf(name, sizeof name, "%s ", plait_group_last_algorithm(team->group));
    if (!strstr(names, name))
        FAIL("%s of %zu bytes used %sand not one of: %s", kind_name(kind), bytes, name, names);
}

/* Needs three hosts or more, all equally full. */
void test_choices(struct team *team)
{
    enum { SMALL = 64, LARGE = 4 * MIB };
    const bool is_flat = team_hosts(team) == team->size;
    const struct choice *choices = is_flat ? flat : hierarchical;
    void *data = calloc(1, LARGE);
    CHECK(data);
    for (size_t i = 0; i < (is_flat ? LENGTH(flat) : LENGTH(hierarchical)); i++) {
        expect(team, choices[i].kind, data, SMALL, choices[i].small);
        expect(team, choices[i].kind, data, LARGE, choices[i].large);
    }
    free(data);
}
