/* Where every packet enters the core. Nothing in one is trusted. */
#include "core/active.h"
#include "core/eager.h"
#include "core/rendezvous.h"

static void on_credit(plait_endpoint *from, uint64_t credit)
{
    if (credit > CREDIT_WINDOW - from->credit)
        endpoint_break(from, "it returned credit that it had not been given");
    else
        from->credit += credit;
}

static bool starts_message(enum packet_kind kind)
{
    return kind == PACKET_EAGER || kind == PACKET_ACTIVE || kind == PACKET_OFFER;
}

static NOINLINE void dispatch(plait_endpoint *from, const struct packet *packet,
                              const void *payload, size_t bytes)
{
    enum packet_kind kind = packet_kind(packet);
    if (starts_message(kind) && from->assembly.total != 0)
        endpoint_break(from, "it began a message in the middle of another");
    else if (kind == PACKET_EAGER)
        eager_on_first(from, match_take_receive(from, packet_label(packet)), packet, payload,
                       bytes);
    else if (kind == PACKET_MORE)
        eager_on_more(from, payload, bytes);
    else if (kind == PACKET_ACTIVE)
        active_on_first(from, packet, payload, bytes);
    else if (kind == PACKET_CREDIT)
        on_credit(from, packet->first);
    else
        rendezvous_on_packet(from, packet, payload, bytes);
}

bool endpoint_receive(plait_endpoint *from, const struct packet *packet, const void *payload,
                      size_t bytes)
{
    bool was_awaited = !list_is_empty(&from->posted) || !list_is_empty(&from->worker->wildcards);
    if (unlikely(packet->code != packet_code(PACKET_EAGER, bytes) || from->assembly.total != 0)) {
        dispatch(from, packet, payload, bytes);
    } else {
        /* A whole message in one packet. */
        plait_label label = packet_label(packet);
        plait_request *receive = match_take_receive(from, label);
        if (likely(receive != NULL && bytes <= receive->bytes)) {
            request_store(receive, 0, payload, bytes);
            match_commit(receive, from, label, bytes);
            request_succeed(receive);
            eager_owe_credit(from, eager_cost(bytes));
        } else {
            eager_on_first(from, receive, packet, payload, bytes);
        }
    }
    /* After the last posted receive, the next message is better left where it is: its receive is
     * probably about to be posted, and would then save a copy. */
    return !was_awaited || !list_is_empty(&from->posted) ||
           !list_is_empty(&from->worker->wildcards);
}
