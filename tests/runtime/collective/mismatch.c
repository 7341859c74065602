/* One member disagrees with the rest. Someone is told how, nobody hangs or gets wrong data, and the
 * group stays revoked. */
#include "suite.h"

enum { WORD_BYTES = 32 };

/* Seconds, after which a hang is reported with its call. */
enum { PATIENCE = 30 };

/* What the odd member does, and a word for each side that the error must have. */
struct dispute {
    struct spec usual, odd;
    char words[2][WORD_BYTES];
};

static void set_words(struct dispute *dispute, const char *usual, const char *odd)
{
    snprintf(dispute->words[0], WORD_BYTES, "%s", usual);
    snprintf(dispute->words[1], WORD_BYTES, "%s", odd);
}

static void set_numbers(struct dispute *dispute, const char *prefix, size_t usual, size_t odd)
{
    snprintf(dispute->words[0], WORD_BYTES, "%s%zu", prefix, usual);
    snprintf(dispute->words[1], WORD_BYTES, "%s%zu", prefix, odd);
}

static struct dispute agreement(struct team *team, enum kind kind)
{
    struct spec spec = team_draw_spec(team, kind, 0);
    const size_t counts[] = {1, 3, 100, team_affordable_bytes(team) / 8};
    spec.count = counts[team_draw(team, LENGTH(counts))];
    spec.dtype = PLAIT_INT32;
    spec.op = PLAIT_SUM;
    return (struct dispute){.usual = spec, .odd = spec};
}

static bool needs_other_side(const struct call *call, int odd_rank)
{
    for (int member = 0; member < call->size; member++)
        if ((member == odd_rank) != (call->rank == odd_rank) && call_needs(call, member))
            return true;
    return false;
}

/* Those who need nothing from the other side may only learn of it later. */
static plait_status first_failure(struct call *call, int odd_rank)
{
    plait_status status = call_complete(call, PATIENCE);
    if (status != PLAIT_OK) {
        call_verify_failed(call);
        return status;
    }
    if (needs_other_side(call, odd_rank))
        call_fail(call, "it succeeded, though member %d disagreed", odd_rank);
    call_verify(call);
    for (int i = 0; i < 2 && status == PLAIT_OK; i++)
        status = plait_barrier(call->group, PLAIT_WITH(.timeout = PATIENCE));
    return status;
}

static void check_dispute(struct team *team, const struct dispute *dispute)
{
    const int odd_rank = (int)team_draw(team, (size_t)team->size);
    struct team doomed = team_duplicate(team);
    for (size_t warm_ups = team_draw(team, 3); warm_ups > 0; warm_ups--)
        team_check(&doomed, &dispute->usual);

    struct call call;
    call_prepare(&call, team->world, doomed.group,
                 team->rank == odd_rank ? &dispute->odd : &dispute->usual);
    const plait_status status = first_failure(&call, odd_rank);
    const char *error = plait_last_error();
    if (status != PLAIT_ERR_MISMATCH && status != PLAIT_ERR_REVOKED)
        call_fail(&call, "member %d had %s for %s, which gave %s", odd_rank, dispute->words[1],
                  dispute->words[0], plait_status_name(status));
    if (status == PLAIT_ERR_MISMATCH &&
        !(strstr(error, dispute->words[0]) && strstr(error, dispute->words[1])))
        call_fail(&call, "the error does not name both %s and %s", dispute->words[0],
                  dispute->words[1]);
    if (team_count(team, status == PLAIT_ERR_MISMATCH) == 0)
        call_fail(&call, "nobody was told that member %d had %s for %s", odd_rank,
                  dispute->words[1], dispute->words[0]);

    CHECK_STATUS(plait_barrier(doomed.group, NULL), PLAIT_ERR_REVOKED);
    CHECK_STATUS(call_complete(&call, 0), PLAIT_ERR_REVOKED);
    call_verify(&call);
    call_release(&call);
    plait_group_free(doomed.group);
}

static void dispute_collective(struct team *team, enum kind kind)
{
    struct dispute dispute = agreement(team, kind);
    dispute.odd.kind = (enum kind)((kind + 1 + team_draw(team, KINDS - 1)) % KINDS);
    set_words(&dispute, kind_name(kind), kind_name(dispute.odd.kind));
    check_dispute(team, &dispute);
}

static void dispute_type(struct team *team, enum kind kind)
{
    struct dispute dispute = agreement(team, kind);
    dispute.odd.dtype = team_draw(team, 2) ? PLAIT_FLOAT32 : PLAIT_INT64;
    set_words(&dispute, "int32", plait_dtype_name(dispute.odd.dtype));
    check_dispute(team, &dispute);
}

static void dispute_op(struct team *team, enum kind kind)
{
    struct dispute dispute = agreement(team, kind);
    dispute.odd.op = PLAIT_MAX;
    set_words(&dispute, "sum", "max");
    check_dispute(team, &dispute);
}

/* A member knows only the name of its own operation. */
static void dispute_user_op(struct team *team, enum kind kind)
{
    struct dispute dispute = agreement(team, kind);
    struct user_op usual, odd;
    user_op_create(&usual, team->world, PLAIT_INT32, 0, "usual");
    user_op_create(&odd, team->world, PLAIT_INT32, 0, "odd");
    dispute.usual.user = &usual;
    dispute.odd.user = &odd;
    check_dispute(team, &dispute);
    CHECK_OK(plait_op_free(team->world, usual.op));
    CHECK_OK(plait_op_free(team->world, odd.op));
}

static void dispute_counts(struct team *team, enum kind kind)
{
    const size_t large = team_affordable_bytes(team) / 4;
    const size_t pairs[][2] = {{5, 6}, {large, large + 1}, {2, large}, {large, 2}, {0, 7}, {7, 0}};
    for (size_t i = 0; i < LENGTH(pairs); i++) {
        struct dispute dispute = agreement(team, kind);
        dispute.usual.count = pairs[i][0];
        dispute.odd.count = pairs[i][1];
        set_numbers(&dispute, "", pairs[i][0], pairs[i][1]);
        check_dispute(team, &dispute);
    }
}

static void dispute_shares(struct team *team, enum kind kind)
{
    const size_t surpluses[] = {1, team_affordable_bytes(team) / 4};
    for (size_t i = 0; i < 2 * LENGTH(surpluses); i++) {
        struct dispute dispute = agreement(team, kind);
        (i % 2 ? &dispute.odd : &dispute.usual)->surplus = surpluses[i / 2];
        check_dispute(team, &dispute);
    }
}

static void dispute_root(struct team *team, enum kind kind)
{
    for (int i = 0; i < 3; i++) {
        struct dispute dispute = agreement(team, kind);
        dispute.odd.root = (dispute.usual.root + 1) % team->size;
        set_numbers(&dispute, "root ", (size_t)dispute.usual.root, (size_t)dispute.odd.root);
        check_dispute(team, &dispute);
    }
}

void test_mismatch(struct team *team)
{
    CHECK(team->size >= 2);
    for (int i = 0; i < team->effort * KINDS; i++) {
        const enum kind kind = (enum kind)(i % KINDS);
        dispute_collective(team, kind);
        if (kind == BARRIER)
            continue;
        dispute_type(team, kind);
        (kind_has(kind, VARIES) ? dispute_shares : dispute_counts)(team, kind);
        if (kind_has(kind, FROM_ROOT | TO_ROOT))
            dispute_root(team, kind);
        if (kind_has(kind, REDUCES)) {
            dispute_op(team, kind);
            dispute_user_op(team, kind);
        }
    }
}

/* Those who only send may be hundreds of calls further on before anyone waits long enough to ask.
 */
void test_mismatch_long_ago(struct team *team)
{
    const enum kind kinds[] = {BROADCAST, SCATTER, REDUCE, GATHER, SCAN};
    for (size_t i = 0; i < 2 * LENGTH(kinds); i++) {
        struct team doomed = team_duplicate(team);
        struct spec spec = {.kind = kinds[i / 2], .count = 1, .dtype = PLAIT_INT32};
        team_check(&doomed, &spec);
        plait_status status = PLAIT_OK;
        for (spec.seed = 0; status == PLAIT_OK && spec.seed < 300; spec.seed++) {
            struct call call;
            spec.count = spec.seed == 0 && team->rank == (int)(i % 2) ? 2 : 1;
            call_prepare(&call, team->world, doomed.group, &spec);
            status = call_complete(&call, PATIENCE);
            if (status == PLAIT_OK)
                call_verify(&call);
            call_release(&call);
        }
        if (status == PLAIT_OK)
            status = plait_barrier(doomed.group, PLAIT_WITH(.timeout = PATIENCE));
        if (status != PLAIT_ERR_MISMATCH)
            CHECK_STATUS(status, PLAIT_ERR_REVOKED);
        CHECK(team_count(team, status == PLAIT_ERR_MISMATCH) > 0);
        plait_group_free(doomed.group);
    }
}
