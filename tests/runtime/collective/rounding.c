/* What is promised of floats that do round. */
#include "suite.h"

#include "runtime/kernel/reference.h"

#include <math.h>

static void check_near_reference(const struct call *call)
{
    const plait_dtype dtype = call->spec.dtype;
    const size_t size = plait_dtype_size(dtype);
    const double epsilon = size == 8 ? 0x1p-52 : size == 4 ? 0x1p-23 : 0x1p-7;
    for (size_t at = 0; at < call->dst.elements * size; at += size) {
        double actual = float_read(dtype, call_result(call) + at);
        double expected = float_read(dtype, call->dst.image + at);
        if (!(fabs(actual - expected) <= epsilon * call->size * (call->size + fabs(expected))))
            call_fail(call, "element %zu is %a, far from %a", at / size, actual, expected);
    }
}

static uint64_t result_digest(struct team *team, const struct spec *spec)
{
    struct call call;
    call_prepare(&call, team->world, team->group, spec);
    CHECK_OK(call_complete(&call, 0));
    uint64_t bits = 0;
    if (call.dst.used && call.dst.elements > 0 && (spec->kind != EXSCAN || team->rank > 0)) {
        check_near_reference(&call);
        bits = digest(call_result(&call), call.dst.elements * plait_dtype_size(spec->dtype));
    }
    if (spec->kind == ALLREDUCE && !team_agrees(team, bits))
        call_fail(&call, "the members have different bits");
    call_release(&call);
    return bits;
}

/* The same data, in other memory, in place or not, and issued in another way. */
static struct spec variant_of(struct team *team, struct spec spec, enum storage storage)
{
    const struct spec drawn = team_draw_spec(team, spec.kind, 0);
    spec.storage = storage;
    spec.place = drawn.place;
    spec.style = drawn.style;
    spec.chance = drawn.chance;
    return spec;
}

static void compare_runs(struct team *teams, size_t count, const struct spec *spec)
{
    const uint64_t first = result_digest(&teams[0], spec);
    for (size_t run = 0; run < STORAGES; run++) {
        struct team *team = &teams[run % count];
        const struct spec variant = variant_of(&teams[0], *spec, (enum storage)run);
        if (result_digest(team, &variant) != first)
            FAIL("%s of %zu %s has other bits with storage %zu, place %d and %s",
                 kind_name(spec->kind), spec->count, plait_dtype_name(spec->dtype), run,
                 variant.place, plait_world_simd(team->world));
    }
}

/* Needs the whole world. Its first team has the widest set, and each of the others a narrower one.
 */
void test_same_bits(struct team *team)
{
    struct team teams[3] = {*team, team_of_new_world("simd=generic", team->effort)};
    size_t count = 2;
    CHECK(strcmp(plait_world_simd(teams[1].world), "generic") == 0);
    if (strcmp(plait_world_simd(team->world), "avx512") == 0)
        teams[count++] = team_of_new_world("simd=avx2", team->effort);

    const plait_op ops[] = {PLAIT_SUM, PLAIT_SUM, PLAIT_AVG, PLAIT_PROD};
    for (enum kind kind = REDUCE; kind <= EXSCAN; kind++)
        for (size_t bytes = team_affordable_bytes(team) / 2; bytes > 0; bytes /= 6) {
            struct spec spec = team_draw_spec(&teams[0], kind, 0);
            spec.dtype = PLAIT_FLOAT16 + team_draw(&teams[0], 4);
            spec.op = ops[team_draw(&teams[0], LENGTH(ops))];
            spec.count = bytes / 8 + 1;
            spec.values = ROUNDING;
            compare_runs(teams, count, &spec);
        }
    while (--count > 0)
        team_finalize(&teams[count]);
}

static void check_half_allreduce(struct team *team, plait_op op, size_t count, double own,
                                 double expected)
{
    uint16_t *data = calloc(count, sizeof *data);
    CHECK(data);
    for (size_t i = 0; i < count; i++)
        float_write(PLAIT_FLOAT16, &data[i], own);
    CHECK_OK(plait_allreduce(team->group, data, data, count, PLAIT_FLOAT16, op, NULL));
    for (size_t i = 0; i < count; i++)
        CHECK(float_read(PLAIT_FLOAT16, &data[i]) == expected);
    free(data);
}

/* The first three members must share a host. In 16 bits, 2048 + 1 is 2048, and two of the largest
 * value overflow. */
static void check_halves_across_hosts(struct team *team)
{
    for (size_t count = 1; count < MIB; count *= 300) {
        check_half_allreduce(team, PLAIT_SUM, count, team->rank == 0 ? 2048 : team->rank < 3, 2050);
        check_half_allreduce(team, PLAIT_AVG, count, 65504, 65504);
    }
}

void test_half_accumulation(struct team *team)
{
    if (team_hosts(team) > 1) {
        check_halves_across_hosts(team);
        return;
    }
    for (enum kind kind = REDUCE; kind <= EXSCAN; kind++)
        for (size_t count = team_affordable_bytes(team) / 8; count > 0; count /= 5) {
            struct spec spec = team_draw_spec(team, kind, 0);
            spec.dtype = team_draw(team, 2) ? PLAIT_FLOAT16 : PLAIT_BFLOAT16;
            spec.op = team_draw(team, 2) ? PLAIT_SUM : PLAIT_AVG;
            spec.count = count;
            spec.values = EXACT_IN_32_BITS;
            team_check(team, &spec);
        }
}
