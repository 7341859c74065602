/* Any memory can be sent from, and any writable memory received into. */
#include "harness/harness.h"

#include <sys/mman.h>

typedef enum kind {
    MALLOC,
    UNALIGNED,
    STACK,
    SHARED,
    INSIDE_SHARED,
    FILE_BACKED,
    WRITABLE_KINDS,
    READ_ONLY = WRITABLE_KINDS,
    KINDS
} kind;

enum { ROOM = 320 * 1024 };

static char *map_file(void)
{
    FILE *file = tmpfile();
    CHECK(file);
    CHECK_EQUAL(ftruncate(fileno(file), ROOM), 0);
    char *memory = mmap(NULL, ROOM, PROT_READ | PROT_WRITE, MAP_SHARED, fileno(file), 0);
    CHECK(memory != MAP_FAILED);
    fclose(file);
    return memory;
}

static void send_from(side *self, char *data, bool read_only, size_t bytes, size_t seed)
{
    fill(data, bytes, seed);
    if (read_only)
        CHECK_EQUAL(mprotect(data, ROOM, PROT_READ), 0);
    CHECK_OK(plait_tag_send(self->peer, data, bytes, TAG(seed), NULL));
    if (read_only)
        CHECK_EQUAL(mprotect(data, ROOM, PROT_READ | PROT_WRITE), 0);
    memset(data, 0, bytes); /* the send has completed, so this must not reach the receiver */
}

static void receive_into(side *self, char *data, size_t bytes, size_t seed)
{
    memset(data, UNTOUCHED, bytes + GUARD_BYTES);
    CHECK_OK(plait_tag_recv(self->worker, self->peer, data, bytes, TAG(seed), NULL, NULL));
    CHECK_FILLED(data, bytes, seed);
    CHECK(is_untouched(data + bytes, GUARD_BYTES));
}

static void every_pairing_of_memory_works(side *self)
{
    static const size_t sizes[] = {1, 500, 5000, 40000, 300007};
    char stack[ROOM], *heap = blank(ROOM);
    void *shared;
    CHECK_OK(plait_worker_alloc(self->worker, ROOM, &shared));
    char *memory[KINDS] = {
        [MALLOC] = heap,
        [UNALIGNED] = heap + 3,
        [STACK] = stack,
        [SHARED] = shared,
        [INSIDE_SHARED] = (char *)shared + 4099,
        [FILE_BACKED] = map_file(),
        [READ_ONLY] = map_file(),
    };

    size_t seed = 0;
    for (kind from = 0; from < KINDS; from++)
        for (kind into = 0; into < WRITABLE_KINDS; into++)
            for (size_t i = 0; i < COUNT(sizes); i++)
                if (self->rank == 0)
                    send_from(self, memory[from], from == READ_ONLY, sizes[i], seed++);
                else
                    receive_into(self, memory[into], sizes[i], seed++);
    free(heap);
}

static void memory_mapped_anew_at_one_address_sends_its_new_bytes(side *self)
{
    char *data = map_file();
    for (size_t round = 0; round < 4; round++) {
        int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED;
        CHECK(mmap(data, ROOM, PROT_READ | PROT_WRITE, flags, -1, 0) == data);
        if (self->rank == 0)
            send_from(self, data, false, ROOM / 2, round);
        else
            receive_into(self, data, ROOM / 2, round);
    }
}

/* The heap grows and its blocks move, so what a peer has mapped of it must keep up. */
static void shared_blocks_come_and_go_between_messages(side *self)
{
    void *kept[24];
    for (size_t i = 0; i < (size_t)repeats(COUNT(kept)); i++) {
        void *data;
        size_t bytes = 1000 + i * 20011;
        CHECK_OK(plait_worker_alloc(self->worker, (i + 1) * 3 * MIB, &kept[i]));
        CHECK_OK(plait_worker_alloc(self->worker, bytes + GUARD_BYTES, &data));
        if ((int)(i % 2) == self->rank)
            send_from(self, data, false, bytes, i);
        else
            receive_into(self, data, bytes, i);
        CHECK_OK(plait_worker_free(self->worker, data));
        if (i % 8 != 7)
            CHECK_OK(plait_worker_free(self->worker, kept[i]));
    }
}

static void shared_memory_is_truncated_like_any_other(side *self)
{
    void *data;
    CHECK_OK(plait_worker_alloc(self->worker, LARGE, &data));
    if (self->rank == 0) {
        send_from(self, data, false, LARGE, 1);
        return;
    }
    memset(data, UNTOUCHED, LARGE);
    CHECK_STATUS(plait_tag_recv(self->worker, self->peer, data, ROOM + 1, TAG(1), NULL, NULL),
                 PLAIT_ERR_TRUNCATED);
    CHECK_FILLED(data, ROOM + 1, 1);
    CHECK(is_untouched((char *)data + ROOM + 1, LARGE - ROOM - 1));
}

int main(int argc, char **argv)
{
    static const test_case cases[] = {
        BY_EACH_PATH(every_pairing_of_memory_works),
        BY_EACH_PATH(memory_mapped_anew_at_one_address_sends_its_new_bytes),
        PAIRED(shared_blocks_come_and_go_between_messages),
        PAIRED(shared_memory_is_truncated_like_any_other),
    };
    return run_cases(cases, COUNT(cases), argc, argv);
}
