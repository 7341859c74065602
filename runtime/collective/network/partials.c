#include "collective/network/partials.h"
#include "collective/network/letters.h"

/* NULL after failing the collective. */
static struct partials *lay_out(const struct collective *collective, size_t buffers, size_t bytes)
{
    size_t stride = round_up(bytes, CACHE_LINE);
    size_t head = round_up(sizeof(struct partials), CACHE_LINE);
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
    return partials;
}

static struct partials *begin_segment(const struct collective *collective)
{
    const struct reducer *reducer = &collective->reducer;
    size_t buffers = collective->kind == EXSCAN ? 4 : 2;
    size_t most = segment_count(WORK_BYTES / buffers, partial_size(reducer));
    size_t first = most * (size_t)collective->cursor;
    size_t count = min_size(collective->count - first, most);
    size_t offset = first * reducer->element;
    struct partials *partials = lay_out(collective, buffers, count * partial_size(reducer));
    if (partials == NULL)
        return NULL;
    partials->count = count;
    partials->dst = collective->dst != NULL ? collective->dst + offset : NULL;
    partials->dst_bytes = count * reducer->element;
    partials->is_last = first + count == collective->count;
    partial_load(reducer, partials->own, count > 0 ? collective->src + offset : NULL, count);
    return partials;
}

bool partials_round(struct collective *collective, segment_round *round)
{
    for (;; collective->cursor++, collective->phase = 0) {
        struct partials *partials =
            collective->phase == 0 ? begin_segment(collective) : partials_of(collective);
        if (partials == NULL)
            return false;
        if (round(collective, partials))
            return true;
        if (partials->is_last)
            return false;
    }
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
    partial_combine(&collective->reducer, partials->own, partials->incoming, partials->count);
    partials->sender = -1;
}
