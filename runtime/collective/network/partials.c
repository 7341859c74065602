#include "collective/network/partials.h"
#include "collective/network/letters.h"

struct partials *partials_begin(const struct collective *collective)
{
    size_t bytes = collective->count * partial_size(&collective->reducer);
    size_t stride = round_up(bytes, CACHE_LINE);
    size_t head = round_up(sizeof(struct partials), CACHE_LINE);
    size_t buffers = collective->kind == EXSCAN ? 4 : 2;
    size_t total = stride < SIZE_MAX / 8 ? head + buffers * stride : SIZE_MAX / 2;
    struct partials *partials = collective_scratch(collective->group, total);
    if (partials == NULL)
        return NULL;
    char *own = (char *)partials + head;
    *partials =
        (struct partials){.own = own, .incoming = own + stride, .bytes = bytes, .sender = -1};
    if (collective->kind == EXSCAN) {
        partials->before = own + 2 * stride;
        partials->spare = own + 3 * stride;
    }
    partial_load(&collective->reducer, own, collective->src, collective->count);
    return partials;
}

void partials_receive(const struct collective *collective, int from)
{
    struct partials *partials = partials_of(collective);
    partials->sender = from;
    letter_receive(collective->group, from, partials->incoming, partials->bytes);
}

void partials_absorb(const struct collective *collective)
{
    struct partials *partials = partials_of(collective);
    if (partials->sender < 0)
        return;
    if (partials->sender < collective->group->rank) {
        char *lower = partials->incoming;
        partials->incoming = partials->own;
        partials->own = lower;
    }
    partial_combine(&collective->reducer, partials->own, partials->incoming, collective->count);
    partials->sender = -1;
}
