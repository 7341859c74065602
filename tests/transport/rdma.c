/* What a network adds: transfers with no copy, registered memory, and several devices. */
#include "harness/harness.h"

#include <plait/path.h>

#include <sys/mman.h>
#include <sys/wait.h>

enum { SENDER = 0, RECEIVER = 1 };

static plait_counters counters_of(plait_worker *worker)
{
    plait_counters counters = {.size = sizeof counters};
    CHECK_OK(plait_worker_counters(worker, &counters));
    return counters;
}

static plait_path path_of(crowd *all, size_t from, size_t to)
{
    plait_path path = {.size = sizeof path};
    CHECK_OK(plait_endpoint_path(crowd_endpoint(all, from, to), &path));
    return path;
}

/* By either side, since a backend may read or write. */
static uint64_t transferred(crowd *all, int lane)
{
    return path_of(all, SENDER, RECEIVER).lanes[lane].transferred +
           path_of(all, RECEIVER, SENDER).lanes[lane].transferred;
}

static crowd connected_pair(const char *settings)
{
    need_network();
    crowd all = crowd_create(2, settings);
    crowd_flush(&all, SENDER, RECEIVER);
    return all;
}

static char *allocate(crowd *all, size_t owner, size_t bytes)
{
    void *memory;
    CHECK_OK(plait_worker_alloc(all->workers[owner], bytes, &memory));
    return memory;
}

static void pass(crowd *all, char *out, char *in, size_t bytes, uint64_t seed)
{
    plait_request *send, *receive;
    fill(out, bytes, seed);
    CHECK_OK(plait_tag_send(crowd_endpoint(all, SENDER, RECEIVER), out, bytes, TAG(1),
                            PLAIT_WITH(.request = &send)));
    CHECK_OK(plait_tag_recv(all->workers[RECEIVER], NULL, in, bytes, TAG(1), NULL,
                            PLAIT_WITH(.request = &receive)));
    CHECK_OK(crowd_wait(all, receive));
    CHECK_FILLED(in, bytes, seed);
    CHECK_OK(crowd_wait(all, send));
}

static void the_path_is_the_one_that_was_asked_for(void)
{
    crowd all = crowd_create(2, NULL);
    plait_path path = {.size = sizeof path};
    CHECK_STATUS(plait_endpoint_path(crowd_endpoint(&all, SENDER, RECEIVER), &path),
                 PLAIT_ERR_PEER);
    crowd_flush(&all, SENDER, RECEIVER);
    path = path_of(&all, SENDER, RECEIVER);
    CHECK(strcmp(path.transport, over_network() ? getenv("PLAIT_TRANSPORT") : "shm") == 0);
    CHECK_EQUAL(path.lane_count > 0, over_network());
    CHECK_EQUAL(*path.provider != 0, over_network());
    crowd_destroy(&all);
}

static void a_large_message_goes_with_no_copy_and_a_small_one_in_a_packet(void)
{
    crowd all = connected_pair(NULL);
    char *out = allocate(&all, SENDER, LARGE), *in = allocate(&all, RECEIVER, LARGE);
    pass(&all, out, in, 500, 1);
    CHECK_EQUAL(transferred(&all, 0), 0);
    CHECK_EQUAL(counters_of(all.workers[SENDER]).registrations, 0);
    pass(&all, out, in, LARGE, 2);
    CHECK_EQUAL(transferred(&all, 0), LARGE);
    crowd_destroy(&all);
}

/* Whether plain memory is worth registering is for the backend to say. */
static void plain_memory_is_registered_for_one_transfer_at_most(void)
{
    crowd all = connected_pair(NULL);
    crowd_pass(&all, SENDER, RECEIVER, LARGE);
    CHECK_EQUAL(transferred(&all, 0), getenv("TEST_COSTLY_REGISTRATION") ? 0 : LARGE);
    for (size_t i = 0; i < all.size; i++)
        CHECK_EQUAL(counters_of(all.workers[i]).registered_bytes, 0);
    crowd_destroy(&all);
}

static void allocated_memory_is_registered_once_and_released_when_freed(void)
{
    enum { ROUNDS = 8, ROOM = 2 * MIB };
    crowd all = connected_pair(NULL);
    char *blocks[] = {allocate(&all, SENDER, ROOM), allocate(&all, RECEIVER, ROOM)};
    for (size_t round = 0; round < ROUNDS; round++)
        pass(&all, blocks[SENDER] + round * 4099, blocks[RECEIVER] + round * 77, LARGE, round);
    CHECK_EQUAL(transferred(&all, 0), ROUNDS * LARGE);
    for (size_t i = 0; i < all.size; i++) {
        CHECK_EQUAL(counters_of(all.workers[i]).registrations, 1);
        CHECK(counters_of(all.workers[i]).registered_bytes >= ROOM);
        CHECK_OK(plait_worker_free(all.workers[i], blocks[i]));
        CHECK_EQUAL(counters_of(all.workers[i]).registered_bytes, 0);
    }
    crowd_destroy(&all);
}

/* A freed block this large gives its pages back, so a device must be shown the new ones. */
static void a_block_allocated_anew_at_one_address_is_registered_anew(void)
{
    crowd all = connected_pair(NULL);
    for (uint64_t round = 1; round <= 3; round++) {
        char *out = allocate(&all, SENDER, 64 * MIB), *in = allocate(&all, RECEIVER, 64 * MIB);
        pass(&all, out, in, LARGE, round);
        CHECK_EQUAL(counters_of(all.workers[SENDER]).registrations, round);
        CHECK_OK(plait_worker_free(all.workers[SENDER], out));
        CHECK_OK(plait_worker_free(all.workers[RECEIVER], in));
    }
    CHECK_EQUAL(transferred(&all, 0), 3 * LARGE);
    crowd_destroy(&all);
}

static char *map_at(char *address)
{
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | (address ? MAP_FIXED : 0);
    char *memory = mmap(address, LARGE, PROT_READ | PROT_WRITE, flags, -1, 0);
    CHECK(memory != MAP_FAILED);
    return memory;
}

/* With madvise there is no munmap for a hook to see. */
static void memory_with_new_pages_at_one_address_moves_its_new_bytes(void)
{
    crowd all = connected_pair(NULL);
    char *sides[] = {map_at(NULL), map_at(NULL)};
    for (uint64_t round = 0; round < 5; round++) {
        pass(&all, sides[SENDER], sides[RECEIVER], LARGE, round);
        if (round < 2)
            map_at(sides[round % 2]);
        else
            CHECK_EQUAL(madvise(sides[round % 2], LARGE, MADV_DONTNEED), 0);
    }
    crowd_destroy(&all);
}

static void a_large_message_is_striped_over_two_devices(void)
{
    need_network();
    const char *settings = getenv("TEST_TWO_DEVICES");
    if (!settings)
        check_skip("TEST_TWO_DEVICES has no settings that name two");
    crowd all = connected_pair(settings);
    char *out = allocate(&all, SENDER, 3 * LARGE), *in = allocate(&all, RECEIVER, 3 * LARGE);
    plait_path path = path_of(&all, SENDER, RECEIVER);
    CHECK_EQUAL(path.lane_count, 2);
    CHECK(!over("strict") || strcmp(path.lanes[0].device, path.lanes[1].device) != 0);
    pass(&all, out + 1, in, 3 * LARGE - 1, 1);
    CHECK_EQUAL(transferred(&all, 0) + transferred(&all, 1), 3 * LARGE - 1);
    CHECK(transferred(&all, 0) > LARGE && transferred(&all, 1) > LARGE);
    for (size_t i = 0; i < COUNT(typical_sizes); i++)
        pass(&all, out, in + 3, typical_sizes[i], i);
    crowd_destroy(&all);
}

/* Fork-safe verbs hides registered pages from a child, with whatever else lies on them. */
static void fork_and_use_the_heap(char *neighbour, size_t bytes, uint64_t seed)
{
    int status;
    pid_t child = fork_child();
    if (child == 0) {
        CHECK_FILLED(neighbour, bytes, seed);
        memset(neighbour, 0, bytes);
        free(filled(LARGE, 1));
        _exit(EXIT_SUCCESS);
    }
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

static void a_fork_disturbs_no_registration(void)
{
    crowd all = connected_pair(NULL);
    char *out = allocate(&all, SENDER, LARGE), *in = allocate(&all, RECEIVER, LARGE);
    char *plain = filled(100 + LARGE, 7);
    plait_request *send, *receive;
    pass(&all, out, in, LARGE, 1);
    fill(plain + 100, LARGE, 2);
    CHECK_OK(plait_tag_send(crowd_endpoint(&all, SENDER, RECEIVER), plain + 100, LARGE, TAG(2),
                            PLAIT_WITH(.request = &send)));
    crowd_flush(&all, SENDER, RECEIVER);
    CHECK(counters_of(all.workers[SENDER]).registered_bytes >= LARGE);

    fork_and_use_the_heap(plain, 100, 7);
    memset(plain, 0, 100); /* a write after the fork must not part the page from the device */
    pass(&all, out, in, LARGE, 3);
    CHECK_OK(plait_tag_recv(all.workers[RECEIVER], NULL, in, LARGE, TAG(2), NULL,
                            PLAIT_WITH(.request = &receive)));
    CHECK_OK(crowd_wait(&all, receive));
    CHECK_OK(crowd_wait(&all, send));
    CHECK_FILLED(in, LARGE, 2);
    crowd_destroy(&all);
    free(plain);
}

/* Some providers connect anew for RDMA, and refuse all until the target has woken to accept. */
static void a_first_transfer_wakes_a_sleeping_peer(side *self)
{
    void *data;
    CHECK_OK(plait_worker_alloc(self->worker, LARGE, &data));
    if (self->rank == SENDER) {
        fill(data, LARGE, 1);
        await_cue(self);
        await_sleep(self->other);
        CHECK_OK(plait_tag_send(self->peer, data, LARGE, TAG(1), NULL));
        return;
    }
    give_cue(self);
    CHECK_OK(plait_tag_probe(self->worker, NULL, TAG(1), &(plait_envelope){0}, NULL));
    await_sleep(self->other);
    CHECK_OK(plait_tag_recv(self->worker, NULL, data, LARGE, TAG(1), NULL, NULL));
    CHECK_FILLED(data, LARGE, 1);
}

int main(int argc, char **argv)
{
    static const test_case cases[] = {
        ALONE(the_path_is_the_one_that_was_asked_for),
        ALONE(a_large_message_goes_with_no_copy_and_a_small_one_in_a_packet),
        ALONE(plain_memory_is_registered_for_one_transfer_at_most),
        ALONE(allocated_memory_is_registered_once_and_released_when_freed),
        ALONE(a_block_allocated_anew_at_one_address_is_registered_anew),
        ALONE(memory_with_new_pages_at_one_address_moves_its_new_bytes),
        ALONE(a_large_message_is_striped_over_two_devices),
        ALONE(a_fork_disturbs_no_registration),
        PAIRED(a_first_transfer_wakes_a_sleeping_peer),
    };
    return run_cases(cases, COUNT(cases), argc, argv);
}
