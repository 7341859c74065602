/* Varied data that is small enough to travel with its note.
 *
 * Where every reader takes the same data, that is all there is. Where each has its own share, the
 * shares follow a table of where each ends. */
#ifndef PLAIT_COLLECTIVE_NODE_PACKED_H
#define PLAIT_COLLECTIVE_NODE_PACKED_H

#include "collective/node/board.h"

typedef uint16_t packed_end;

/* Enough for any element that a reduction reads in place. */
static ALWAYS_INLINE size_t packed_table_bytes(const struct collective *collective)
{
    return round_up((size_t)collective->group->size * sizeof(packed_end),
                    kind_reduces(collective->kind) ? 16 : 8);
}

/* The caller's share in a source's note. NULL after failing the collective, if its length is not
 * the one expected. */
static ALWAYS_INLINE const char *packed_share(const struct collective *collective, int source,
                                              const struct note *note)
{
    plait_group *group = collective->group;
    const char *data =
        payload_of(group->series.board, source, group->series.board->posted, note->bytes);
    size_t bytes = note->bytes;
    if (kind_divides_src(collective->kind)) {
        const packed_end *ends = (const packed_end *)data;
        size_t begin = group->rank > 0 ? ends[group->rank - 1] : 0;
        bytes = ends[group->rank] - begin;
        data += packed_table_bytes(collective) + begin;
    }
    size_t expected = span_from(collective, source).bytes;
    if (likely(bytes == expected))
        return data;
    collective_fail_share(group, source, bytes, expected);
    return NULL;
}

/* In staged.c. Goes on with a collective in which some member's data is too large; the caller's own
 * note may have been posted already. */
enum step staged_take_over(struct collective *collective, bool has_posted);

#endif
