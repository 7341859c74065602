/* What the recipes' stages have in common. */
#include "collective/hierarchy/hierarchy.h"

enum parts stage_uniform(const struct stage *stage, enum kind kind, const char *src, char *dst,
                         size_t bytes)
{
    struct collective *part = stage->part;
    part->kind = kind;
    part->form = FORM_UNIFORM;
    part->root = !kind_has_root(kind)       ? 0
                 : part->group->on_one_node ? stage->leader
                                            : stage->root_node;
    part->src = src;
    part->dst = dst;
    part->bytes = bytes;
    part->count = bytes / part->reducer.element;
    part->sent = part->received = (struct shares){.each = bytes};
    return LAST_PART;
}

enum parts stage_varied(const struct stage *stage, enum kind kind, const char *src, char *dst)
{
    struct collective *part = stage->part;
    stage_uniform(stage, kind, src, dst, stage->lengths[part->group->rank]);
    part->form = FORM_VARIED;
    *(kind_divides_src(kind) ? &part->sent : &part->received) =
        (struct shares){.lengths = stage->lengths, .offsets = stage->offsets};
    return LAST_PART;
}

bool stage_leads(const struct stage *stage)
{
    return stage->hierarchy->node.rank == stage->leader;
}

struct span stage_stripe(const struct stage *stage, int seat)
{
    const struct collective *call = stage->call;
    struct span segment = stage_span(stage);
    size_t element = kind_reduces(call->kind) ? call->reducer.element : 1;
    size_t each = divide_up(segment.bytes / element, (size_t)stage->width) * element;
    size_t offset = min_size(each * (size_t)seat, segment.bytes);
    return (struct span){segment.offset + offset, min_size(segment.bytes - offset, each)};
}

struct span stage_own_stripe(const struct stage *stage)
{
    return stage_stripe(stage, stage->width > 1 ? stage->hierarchy->node.rank : 0);
}

void stage_list_stripes(const struct stage *stage)
{
    for (int seat = 0; seat < stage->hierarchy->node.size; seat++)
        stage_set_share(stage, seat, stage_stripe(stage, seat));
}

enum parts stage_reduce_inward(const struct stage *stage)
{
    struct span segment = stage_span(stage);
    if (stage->width == 1)
        return stage_uniform(stage, REDUCE, span_start(stage->call->src, segment), stage->buffer,
                             segment.bytes);
    stage_list_stripes(stage);
    return stage_varied(stage, REDUCE_SCATTER, stage->call->src, stage->buffer);
}
