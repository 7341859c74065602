// The API as a C++17 program uses it: PLAIT_WITH, smart pointers, and lambdas for callbacks.
#include <plait/plait.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <memory>

static void require(bool holds, const char *what)
{
    if (holds)
        return;
    std::fprintf(stderr, "FAIL: %s; last error: %s\n", what, plait_last_error());
    std::_Exit(1);
}

static void ok(plait_status status)
{
    require(status == PLAIT_OK, plait_status_name(status));
}

using Group = std::unique_ptr<plait_group, decltype(&plait_group_free)>;

static Group make_ring(plait_world *world)
{
    plait_mesh *mesh = nullptr;
    plait_group *group = nullptr;
    ok(plait_mesh_create(plait_world_group(world), "ring=*", &mesh));
    ok(plait_mesh_group(mesh, "ring", &group));
    plait_mesh_free(mesh);
    return {group, plait_group_free};
}

static void pass_around(plait_group *ring)
{
    const int rank = plait_rank(ring), size = plait_size(ring);
    const int left = (rank + size - 1) % size, right = (rank + 1) % size;
    int got = -1;
    plait_envelope envelope{};
    std::array<plait_request *, 2> requests{};

    ok(plait_recv(ring, &got, sizeof(got), PLAIT_ANY_RANK, 7, &envelope,
                  PLAIT_WITH(.request = &requests[0], .timeout = 60)));
    ok(plait_send(ring, &rank, sizeof(rank), right, 7,
                  PLAIT_WITH(.request = &requests[1], .flags = PLAIT_SYNCHRONOUS)));
    ok(plait_wait_all(requests.data(), requests.size(), nullptr));
    require(got == left && envelope.rank == left, "the message came from the left");

    plait_status status =
        plait_recv(ring, &got, sizeof(got), rank, 8, nullptr, PLAIT_WITH(.timeout = 0.01));
    require(status == PLAIT_ERR_TIMEOUT, "a receive that nothing matches timed out");
}

static void reduce_with_a_lambda(plait_world *world, plait_group *ring)
{
    plait_reduction last;
    last.size = sizeof(last);
    last.combine = [](void *, void *left, const void *right, size_t count, plait_dtype) {
        for (size_t i = 0; i < count; i++)
            static_cast<int32_t *>(left)[i] = static_cast<const int32_t *>(right)[i];
    };
    plait_op op = PLAIT_SUM;
    ok(plait_op_create(world, &last, &op));

    int32_t value = 10 + plait_rank(ring);
    ok(plait_allreduce(ring, &value, &value, 1, PLAIT_INT32, op, PLAIT_WITH()));
    require(value == 10 + plait_size(ring) - 1, "the last rank's value won");
    ok(plait_op_free(world, op));
}

int main()
{
    plait_world *world = nullptr;
    ok(plait_init(nullptr, &world));
    Group ring = make_ring(world);
    pass_around(ring.get());
    reduce_with_a_lambda(world, ring.get());
    ring.reset();
    ok(plait_finalize(world, nullptr));
}
