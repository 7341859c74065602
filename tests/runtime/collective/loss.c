/* A member dies or leaves. All who need it get PLAIT_ERR_PEER, and can go on without it.
 *
 * Each case needs the whole world, and replaces the team with that of the survivors. */
#include "suite.h"

#include <plait/message.h>

#include <signal.h>
#include <sys/time.h>

/* Each collective, small and large, on a group that is fresh and on one that has been used. */
enum { CALLS = 4 * KINDS };

static int victim_of(const struct team *team)
{
    return team->size / 2;
}

static void die(struct team *team)
{
    (void)team;
    raise(SIGKILL);
}

static void leave(struct team *team)
{
    team_finalize(team);
    exit(0);
}

static void prepare_calls(struct team *team, struct call *calls)
{
    for (int i = 0; i < CALLS; i++) {
        struct team doomed = team_duplicate(team);
        const size_t bytes = i / KINDS % 2 ? team_affordable_bytes(team) / 2 : 8;
        struct spec spec = team_draw_spec(team, (enum kind)(i % KINDS), bytes);
        spec.root = team_draw(team, 2) ? victim_of(team) : spec.root;
        if (i < CALLS / 2)
            team_check(&doomed, &spec);
        call_prepare(&calls[i], team->world, doomed.group, &spec);
    }
}

static void check_loss(struct call *call, plait_status status, bool must_fail)
{
    if (status == PLAIT_OK && !must_fail)
        call_verify(call);
    else if (status == PLAIT_ERR_PEER)
        call_verify_failed(call);
    else
        call_fail(call, "it gave %s when a member was lost", plait_status_name(status));
}

static void go_on_without_victim(struct team *team)
{
    CHECK_STATUS(plait_barrier(team->group, NULL), PLAIT_ERR_PEER);
    const int victim = victim_of(team);
    int ranks[MOST_MEMBERS];
    team->size--;
    for (int i = 0; i < team->size; i++)
        ranks[i] = i + (i >= victim);
    CHECK_OK(plait_group_create(team->group, ranks, team->size, &team->group));
    team->rank = plait_rank(team->group);
    test_random(team);
}

/* The victim goes once it has heard from every other member. */
static void dismiss_victim(struct team *team, test_case *vanish)
{
    if (team->rank != victim_of(team)) {
        CHECK_OK(plait_send(team->group, NULL, 0, victim_of(team), 0, NULL));
        return;
    }
    for (int i = 1; i < team->size; i++)
        CHECK_OK(plait_recv(team->group, NULL, 0, PLAIT_ANY_RANK, 0, NULL, NULL));
    vanish(team);
}

static void lose_victim(struct team *team, test_case *vanish, bool while_awaited)
{
    static struct call calls[CALLS];
    const int victim = victim_of(team);
    prepare_calls(team, calls);
    for (int i = 0; while_awaited && team->rank != victim && i < CALLS; i++)
        call_start(&calls[i]);
    dismiss_victim(team, vanish);
    if (!while_awaited)
        CHECK_STATUS(plait_recv(team->group, NULL, 0, victim, 0, NULL, NULL), PLAIT_ERR_PEER);

    for (struct call *call = calls; call < calls + CALLS; call++) {
        plait_status status = while_awaited ? plait_wait(call->request) : call_complete(call, 0);
        check_loss(call, status, call_needs(call, victim));
        CHECK_STATUS(plait_barrier(call->group, NULL), PLAIT_ERR_PEER);
    }
    go_on_without_victim(team);
    for (struct call *call = calls; call < calls + CALLS; call++) {
        call_verify(call);
        call_release(call);
        plait_group_free(call->group);
    }
}

void test_killed_before(struct team *team)
{
    lose_victim(team, die, false);
}

void test_killed_while_awaited(struct team *team)
{
    lose_victim(team, die, true);
}

void test_left_before(struct team *team)
{
    lose_victim(team, leave, false);
}

void test_left_while_awaited(struct team *team)
{
    lose_victim(team, leave, true);
}

static void on_alarm(int signal)
{
    (void)signal;
    raise(SIGKILL);
}

static void die_soon(struct team *team)
{
    prng own = team->generator;
    const struct itimerval timer = {.it_value.tv_usec = 5000 + (long)prng_below(&own, 20000)};
    signal(SIGALRM, on_alarm);
    CHECK(setitimer(ITIMER_REAL, &timer, NULL) == 0);
}

/* The victim repeats a large collective, and dies wherever in it the timer finds it. */
void test_killed_midway(struct team *team)
{
    const enum kind kinds[] = {ALLREDUCE, ALLGATHER, ALLTOALL, REDUCE_SCATTER,
                               BROADCAST, GATHER,    SCAN};
    struct team doomed = team_duplicate(team);
    struct spec spec =
        team_draw_spec(team, kinds[team_draw(team, LENGTH(kinds))], team_affordable_bytes(team));
    spec.place = APART;
    struct call call;
    call_prepare(&call, team->world, doomed.group, &spec);
    CHECK_OK(call_complete(&call, 0));
    dismiss_victim(team, die_soon);
    for (plait_status status = PLAIT_OK; status == PLAIT_OK;) {
        status = call_complete(&call, 0);
        check_loss(&call, status, false);
    }
    go_on_without_victim(team);
    call_verify(&call);
    call_release(&call);
    plait_group_free(doomed.group);
}
