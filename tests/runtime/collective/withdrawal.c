/* A collective that times out or is canceled revokes its group, and gives the memory back. */
#include "suite.h"

struct attempt {
    struct team doomed;
    struct call call;
};

static void begin(struct attempt *attempt, struct team *team, enum kind kind)
{
    attempt->doomed = team_duplicate(team);
    const size_t bytes = team_draw(team, 2) ? 8 : team_affordable_bytes(team) / 2;
    const struct spec spec = team_draw_spec(team, kind, bytes);
    if (team_draw(team, 2))
        team_check(&attempt->doomed, &spec);
    call_prepare(&attempt->call, team->world, attempt->doomed.group, &spec);
}

static void check_outcome(struct call *call, plait_status status, plait_status withdrawn)
{
    if (status == PLAIT_OK)
        call_verify(call);
    else if (status == withdrawn || status == PLAIT_ERR_REVOKED)
        call_verify_failed(call);
    else
        call_fail(call, "it gave %s", plait_status_name(status));
}

/* Once all have finished, no peer has written to memory that was given back earlier. */
static void end(struct attempt *attempt, struct team *team, plait_status status,
                plait_status withdrawn)
{
    const bool failed = team_count(team, status != PLAIT_OK) > 0;
    if (failed && team_count(team, status == withdrawn) == 0)
        call_fail(&attempt->call, "it failed, but nobody got %s", plait_status_name(withdrawn));
    if (failed)
        CHECK_STATUS(plait_barrier(attempt->doomed.group, NULL), PLAIT_ERR_REVOKED);
    call_verify(&attempt->call);
    call_release(&attempt->call);
    plait_group_free(attempt->doomed.group);
}

static plait_status start_and_cancel(struct call *call)
{
    plait_status status = call_issue(call, PLAIT_WITH(.request = &call->request));
    if (status != PLAIT_OK)
        return status;
    CHECK_OK(plait_cancel(call->request));
    return plait_wait(call->request);
}

/* One member turns up only when the others have given up. */
static void withdraw_before_latecomer(struct team *team, enum kind kind, plait_status withdrawn)
{
    struct attempt attempt;
    struct call *call = &attempt.call;
    begin(&attempt, team, kind);
    const int late = (int)team_draw(team, (size_t)team->size);
    CHECK_OK(plait_barrier(team->group, NULL));

    plait_status status = PLAIT_OK;
    if (team->rank != late) {
        status =
            withdrawn == PLAIT_ERR_TIMEOUT ? call_complete(call, 0.01) : start_and_cancel(call);
        if (status == PLAIT_OK && call_needs(call, late))
            call_fail(call, "it succeeded without member %d", late);
        check_outcome(call, status, withdrawn);
    }
    CHECK_OK(plait_barrier(team->group, NULL));
    if (team->rank == late) {
        status = call_complete(call, 0);
        check_outcome(call, status, PLAIT_ERR_REVOKED);
    }
    end(&attempt, team, status, withdrawn);
}

void test_timeout(struct team *team)
{
    for (int i = 0; i < team->effort * KINDS; i++)
        withdraw_before_latecomer(team, (enum kind)(i % KINDS), PLAIT_ERR_TIMEOUT);
}

void test_cancel(struct team *team)
{
    for (int i = 0; i < 2 * team->effort * KINDS; i++)
        withdraw_before_latecomer(team, (enum kind)(i % KINDS), PLAIT_ERR_CANCELED);
}

static plait_status cancel_after_tests(struct call *call, size_t tests)
{
    call_start(call);
    for (bool done = false; tests > 0; tests--) {
        plait_status status = plait_test(call->request, &done);
        if (done)
            return status;
    }
    CHECK_OK(plait_cancel(call->request));
    return plait_wait(call->request);
}

/* One member cancels while the data is moving. The others have no timeout, and must not hang. */
void test_cancel_race(struct team *team)
{
    for (int i = 0; i < 4 * team->effort * KINDS; i++) {
        struct attempt attempt;
        begin(&attempt, team, (enum kind)(i % KINDS));
        const int quitter = (int)team_draw(team, (size_t)team->size);
        const size_t tests = (size_t)1 << team_draw(team, 12) >> 1;
        CHECK_OK(plait_barrier(team->group, NULL));
        const plait_status status = team->rank == quitter ? cancel_after_tests(&attempt.call, tests)
                                                          : call_complete(&attempt.call, 0);
        check_outcome(&attempt.call, status,
                      team->rank == quitter ? PLAIT_ERR_CANCELED : PLAIT_ERR_REVOKED);
        end(&attempt, team, status, PLAIT_ERR_CANCELED);
    }
}
