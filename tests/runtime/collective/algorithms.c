/* Every algorithm that the library lists can be forced, runs where it should, and is right. */
#include "suite.h"

#define ONLY(kind) (1u << (kind))

enum {
    ALL_KINDS = ONLY(KINDS) - 1,
    SCANS = ONLY(SCAN) | ONLY(EXSCAN),
    TREES = ONLY(BROADCAST) | ONLY(REDUCE),
    KNOWN_SHARES =
        ONLY(REDUCE_SCATTER) | ONLY(REDUCE_SCATTERV) | ONLY(ALLGATHER) | ONLY(ALLGATHERV),
    UNKNOWN_SHARES = ONLY(GATHERV) | ONLY(SCATTERV) | ONLY(ALLTOALLV),
    VARIED = UNKNOWN_SHARES | ONLY(REDUCE_SCATTERV) | ONLY(ALLGATHERV),
    EVERY_SHARE = KNOWN_SHARES | UNKNOWN_SHARES | ONLY(GATHER) | ONLY(SCATTER) | ONLY(ALLTOALL),
};

/* Layouts, as for team_run_layout. The quick ones fit hosts of 2+2+2+1, and the others nine of
 * three. The first of each is one on which the algorithm takes all its kinds. */
struct layouts {
    const char *quick, *thorough;
};

static const struct layouts alone = {"1", "1"};
static const struct layouts one_node = {"2", "3,2"};
static const struct layouts any_nodes = {
    "1+1+1,1+1,2+2+2+1s",
    "1+1,1+1+1,1+1+1+1,1+1+1+1+1,1+1+1+1+1+1+1,1+1+1+1+1+1+1+1+1,3+1+2s,3+3+3+3+3+2+1+1s,3"};
static const struct layouts shared_nodes = {
    "2+2,2+1+2s,2+2+2s",
    "2+2,3+2,1+3,3+3+3s,2+3+2,1+3+2+1+2s,2+2+2+2+2s,2+3+2+2+3+2+2s,1+2+1+1+3+1+1+2+1"};

static const struct expectation {
    const char *name;
    const struct layouts *layouts;
    unsigned kinds;
} expectations[] = {
    {"alone", &alone, ALL_KINDS},
    {"notes", &one_node, ALL_KINDS & ~VARIED},
    {"packed", &one_node, VARIED},
    {"note_tree", &one_node, ONLY(BARRIER) | ONLY(ALLREDUCE)},
    {"staged", &one_node, ALL_KINDS & ~ONLY(BARRIER)},
    {"sliced", &one_node, ONLY(REDUCE) | ONLY(ALLREDUCE) | SCANS},
    {"dissemination", &any_nodes, ONLY(BARRIER)},
    {"binomial", &any_nodes, TREES | ONLY(GATHER) | ONLY(SCATTER)},
    {"doubling", &any_nodes, SCANS},
    {"multiplying", &any_nodes, ONLY(ALLREDUCE)},
    {"direct", &any_nodes, EVERY_SHARE | ONLY(ALLREDUCE)},
    {"bruck", &any_nodes, KNOWN_SHARES | ONLY(ALLTOALL)},
    {"rabenseifner", &any_nodes, ONLY(REDUCE) | ONLY(ALLREDUCE)},
    {"ring", &any_nodes, KNOWN_SHARES | ONLY(ALLREDUCE)},
    {"chain", &any_nodes, TREES | SCANS},
    {"binary", &any_nodes, TREES},
    {"leaders", &shared_nodes, ALL_KINDS & ~UNKNOWN_SHARES},
    {"striped", &shared_nodes, TREES | ONLY(ALLREDUCE) | SCANS | KNOWN_SHARES},
};

static const struct expectation *forced;
static bool is_first_layout;

static bool ran_forced(const struct team *team)
{
    const char *name = plait_group_last_algorithm(team->group);
    CHECK(name);
    return strcmp(name, forced->name) == 0;
}

/* Every algorithm takes a plain sum. */
static void check_plain(struct team *team, enum kind kind, size_t bytes)
{
    struct spec spec = team_draw_spec(team, kind, 0);
    spec.dtype = PLAIT_INT64;
    spec.op = PLAIT_SUM;
    spec.count = bytes / sizeof(int64_t);
    team_check(team, &spec);
}

/* An algorithm that would change the order of operands must leave this to another. */
static void check_with_user_op(struct team *team, struct spec spec)
{
    struct user_op user;
    user_op_create(&user, team->world, spec.dtype, 24, NULL);
    spec.user = &user;
    spec.count = spec.count / 8 + 1;
    team_check(team, &spec);
    CHECK_OK(plait_op_free(team->world, user.op));
}

/* From the largest down, so that it runs where it would never be chosen. */
static void exercise(struct team *team, enum kind kind)
{
    for (size_t bytes = team_affordable_bytes(team) / 4; bytes > 0; bytes /= 16) {
        struct spec spec = team_draw_spec(team, kind, bytes / 2 + team_draw(team, bytes));
        team_check(team, &spec);
        if (kind_has(kind, REDUCES) && team_draw(team, 2))
            check_with_user_op(team, spec);
    }
}

static void exercise_its_kinds(struct team *team)
{
    CHECK(plait_group_last_algorithm(team->group) == NULL);
    for (enum kind kind = 0; kind < KINDS; kind++) {
        if (!(forced->kinds & ONLY(kind)))
            continue;
        check_plain(team, kind, 16);
        if (is_first_layout && !ran_forced(team))
            FAIL("%s did not run a %s", forced->name, kind_name(kind));
        exercise(team, kind);
    }
}

/* More segments than strands, and on two levels than buffers, with a short last one. */
static void exercise_segments(struct team *team)
{
    const size_t most = (forced->layouts == &shared_nodes ? 4200 : 2100) * (size_t)KIB;
    for (enum kind kind = BROADCAST; kind < KINDS; kind++)
        if (forced->kinds & ONLY(kind) & (TREES | SCANS | ONLY(ALLREDUCE) | KNOWN_SHARES))
            check_plain(team, kind,
                        (kind == ALLREDUCE                         ? 2 * most
                         : kind_has(kind, SPLITS_SRC | SPLITS_DST) ? most / 2
                                                                   : most) +
                            team_draw(team, KIB));
}

static const struct expectation *expectation_for(const char *name)
{
    for (size_t i = 0; i < LENGTH(expectations); i++)
        if (strcmp(expectations[i].name, name) == 0)
            return &expectations[i];
    FAIL("nothing is expected of the algorithm %s", name);
}

static void force(const char *name, int effort)
{
    char settings[100];
    snprintf(settings, sizeof settings, "algorithm=%s", name);
    struct team all = team_of_new_world(settings, effort);
    forced = expectation_for(name);
    const char *layouts = effort > 1 ? forced->layouts->thorough : forced->layouts->quick;
    for (is_first_layout = true; *layouts; is_first_layout = false) {
        layouts = team_run_layout(&all, layouts, exercise_its_kinds);
        layouts += *layouts == ',';
    }
    if (effort > 1 && (forced->layouts == &any_nodes || forced->layouts == &shared_nodes))
        team_run_layout(&all, forced->layouts == &any_nodes ? "1+1+1" : "2+2", exercise_segments);
    team_finalize(&all);
}

/* Needs the whole world. */
void test_algorithms(struct team *team)
{
    size_t count = 0;
    for (; plait_algorithm_name(count); count++)
        force(plait_algorithm_name(count), team->effort);
    CHECK_EQUAL(count, LENGTH(expectations));
}
