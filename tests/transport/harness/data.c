/* Payloads that show any byte out of place, and the sizes worth trying. */
#include "harness.h"

const size_t typical_sizes[6] = {0, 8, 500, 20001, 140001, LARGE};

void *blank(size_t bytes)
{
    void *data = malloc(bytes + GUARD_BYTES);
    if (!data)
        FAIL("cannot allocate %zu bytes", bytes);
    return memset(data, UNTOUCHED, bytes + GUARD_BYTES);
}

void *filled(size_t bytes, uint64_t seed)
{
    void *data = blank(bytes);
    fill(data, bytes, seed);
    return data;
}

bool is_untouched(const void *data, size_t bytes)
{
    const unsigned char *in = data;
    return bytes == 0 || (in[0] == UNTOUCHED && memcmp(in, in + 1, bytes - 1) == 0);
}

void send_filled(side *self, size_t bytes, int tag)
{
    void *data = filled(bytes, (uint64_t)tag);
    CHECK_OK(plait_tag_send(self->peer, data, bytes, TAG(tag), NULL));
    free(data);
}

void receive_filled(side *self, size_t bytes, int tag)
{
    plait_envelope envelope;
    char *data = blank(bytes);
    CHECK_OK(plait_tag_recv(self->worker, self->peer, data, bytes, TAG(tag), &envelope, NULL));
    CHECK_EQUAL(envelope.bytes, bytes);
    CHECK_FILLED(data, bytes, (uint64_t)tag);
    CHECK(is_untouched(data + bytes, GUARD_BYTES));
    free(data);
}

static void add_range(size_list *sizes, size_t first, size_t last)
{
    for (size_t bytes = first; bytes <= last; bytes++) {
        CHECK(sizes->count < COUNT(sizes->at));
        sizes->at[sizes->count++] = bytes;
    }
}

/* Headers share a line or a cell with the payload, so limits lie a little below powers of two. */
size_list boundary_sizes(const plait_worker *worker)
{
    const plait_setting *limit = plait_settings_find(plait_worker_settings(worker), "eager_limit");
    size_t eager_limit = (size_t)limit->number;
    size_list sizes = {0};
    add_range(&sizes, 0, 200);
    for (size_t power = 512; power <= 32 * KIB; power *= 2)
        add_range(&sizes, power - 72, power + 8);
    for (size_t power = 64 * KIB; power <= 512 * KIB; power *= 2)
        add_range(&sizes, power - 1, power + 1);
    add_range(&sizes, eager_limit ? eager_limit - 1 : 0, eager_limit + 1);
    add_range(&sizes, MIB, MIB + 1);
    add_range(&sizes, 5 * MIB - 3, 5 * MIB - 3);
    return sizes;
}
