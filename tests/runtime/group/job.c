#include "job.h"

enum { SIGNAL_TAG = 1 << 30 };

void *zeroed(size_t bytes)
{
    void *data = calloc(bytes + 1, 1);
    CHECK(data != NULL);
    return data;
}

void *pattern_from(plait_group *group, size_t bytes, int tag)
{
    void *data = zeroed(bytes);
    pattern_fill(data, bytes, plait_group_world_rank(group, plait_rank(group)), (uint64_t)tag);
    return data;
}

void send_pattern(plait_group *group, size_t bytes, int to, int tag)
{
    void *data = pattern_from(group, bytes, tag);
    CHECK_OK(plait_send(group, data, bytes, to, tag, NULL));
    free(data);
}

void recv_pattern(plait_group *group, size_t bytes, int from, int tag)
{
    void *data = zeroed(bytes);
    plait_envelope envelope;
    CHECK_OK(plait_recv(group, data, bytes, from, tag, &envelope, NULL));
    check_envelope(&envelope, from, tag, bytes);
    CHECK_PATTERN(data, bytes, plait_group_world_rank(group, from), (uint64_t)tag);
    free(data);
}

void tell(plait_group *group, int to)
{
    CHECK_OK(plait_send(group, NULL, 0, to, SIGNAL_TAG, NULL));
}

void hear(plait_group *group, int from)
{
    CHECK_OK(plait_recv(group, NULL, 0, from, SIGNAL_TAG, NULL, NULL));
}

bool has_message(plait_group *group)
{
    plait_envelope envelope;
    CHECK_OK(plait_probe(group, PLAIT_ANY_RANK, PLAIT_ANY_TAG, &envelope,
                         PLAIT_WITH(.flags = PLAIT_IF_READY)));
    return envelope.rank != PLAIT_NO_RANK;
}

void check_envelope(const plait_envelope *envelope, int rank, int tag, size_t bytes)
{
    CHECK_EQUAL(envelope->rank, rank);
    CHECK_EQUAL(envelope->tag, tag);
    CHECK_EQUAL(envelope->bytes, bytes);
}

static void run_suite(const struct test_case *cases, plait_group *everyone)
{
    for (; cases->name; cases++) {
        plait_group *all;
        CHECK_OK(plait_group_duplicate(everyone, &all));
        if (plait_rank(all) == 0)
            fprintf(stderr, "%s\n", cases->name);
        cases->run(all, plait_rank(all));
        CHECK_OK(plait_barrier(everyone, NULL));
        CHECK(!has_message(all));
        plait_group_free(all);
        CHECK_OK(plait_barrier(everyone, NULL)); /* the probe fails once the others have left */
    }
}

static const struct test_case *find_suite(const char *name)
{
    const struct {
        const char *name;
        const struct test_case *cases;
    } suites[] = {{"groups", group_cases},
                  {"messages", message_cases},
                  {"regions", region_cases},
                  {"requests", request_cases},
                  {"misuse", misuse_cases}};
    for (size_t i = 0; i < LENGTH(suites); i++)
        if (strcmp(name, suites[i].name) == 0)
            return suites[i].cases;
    FAIL("there is no suite or scene %s", name);
}

int main(int argc, char **argv)
{
    CHECK(argc > 1);
    plait_world *world;
    for (const struct scene *scene = scenes; scene->name; scene++) {
        if (strcmp(argv[1], scene->name) == 0) {
            CHECK_OK(plait_init(scene->settings, &world));
            scene->run(world, plait_world_group(world), plait_rank(plait_world_group(world)));
            return 0;
        }
    }
    CHECK_OK(plait_init(NULL, &world));
    for (int i = 1; i < argc; i++)
        run_suite(find_suite(argv[i]), plait_world_group(world));
    CHECK_OK(plait_finalize(world, NULL));
    return 0;
}
