/* Transfers over TCP, as streams of active messages that are called notes.
 *
 * UCX's own put and get use whatever address a packet names, and a put that a frozen peer began
 * goes on writing after its endpoint is closed. Here the owner of the memory checks every note
 * against what is registered at that moment, and UCX never holds a pointer to either side's memory.
 * One connection carries a peer's notes, so they arrive in order. */
#include "ucx/rail.h"

#include <stdlib.h>

/* How many notes one peer may send before the rail looks for arrivals again. */
enum { NOTES_PER_TURN = 4 };

enum note_kind {
    NOTE_READ,  /* answered by NOTE_DATA, as often as it takes, or NOTE_REFUSED */
    NOTE_WRITE, /* with data; the last is answered by NOTE_DONE or NOTE_REFUSED */
    NOTE_DATA,
    NOTE_DONE,
    NOTE_REFUSED
};

/* Every note of a transfer describes the whole of it. */
struct note {
    uint64_t sender; /* its rail's identity */
    uint64_t transfer;
    uint64_t region;
    uint64_t address;
    uint32_t bytes;
    uint32_t offset; /* of this note's payload */
    uint64_t kind;
};

_Static_assert(sizeof(struct note) == NOTE_BYTES, "a note has no padding");

/* Notes that are still to be sent. One that is not part of a transfer of ours is an answer. */
struct stream {
    struct list in_peer;
    struct note next;
};

struct stream_transfer {
    struct transfer base;
    struct stream stream;
    struct entry entry;
    char *local;
    uint32_t received;
};

static bool is_answer(const struct note *note)
{
    return note->kind >= NOTE_DATA;
}

void stream_register(plait_rail *rail, plait_rail_memory *memory, plait_rail_key *key)
{
    if (key == NULL)
        return;
    directory_add(&rail->regions, &memory->entry, ++rail->last_number);
    key->bytes = sizeof memory->entry.number;
    memcpy(key->data, &memory->entry.number, key->bytes);
}

/* Where the note's payload lies in our memory, if the whole transfer is allowed; else NULL. */
static char *locate(plait_rail *rail, const struct note *note, unsigned use)
{
    struct entry *entry = directory_find(&rail->regions, note->region);
    if (entry == NULL)
        return NULL;
    const plait_rail_memory *memory = container_of(entry, plait_rail_memory, entry);
    if (!(memory->uses & use) ||
        !range_holds(memory->base, memory->bytes, note->address, note->bytes))
        return NULL;
    return (char *)(uintptr_t)note->address + note->offset;
}

/* Sending */

static void enqueue(plait_rail_peer *peer, struct stream *stream)
{
    list_append(&peer->streams, &stream->in_peer);
    if (list_is_empty(&peer->in_streaming))
        list_append(&peer->rail->streaming_peers, &peer->in_streaming);
}

static void drop_first_stream(plait_rail_peer *peer)
{
    struct stream *stream = container_of(list_take_first(&peer->streams), struct stream, in_peer);
    if (is_answer(&stream->next)) {
        peer->answer_count--;
        free(stream);
    }
}

/* NULL for a note that carries nothing, as does the answer to a read that is not allowed. */
static const char *next_payload(plait_rail *rail, struct stream *stream)
{
    struct note *note = &stream->next;
    if (note->kind == NOTE_WRITE)
        return container_of(stream, struct stream_transfer, stream)->local + note->offset;
    if (note->kind != NOTE_DATA)
        return NULL;
    const char *payload = locate(rail, note, PLAIT_RAIL_SOURCE);
    if (payload == NULL)
        note->kind = NOTE_REFUSED;
    return payload;
}

static bool send_note(plait_rail_peer *peer)
{
    plait_rail *rail = peer->rail;
    struct stream *stream = container_of(peer->streams.next, struct stream, in_peer);
    struct note *note = &stream->next;
    const char *payload = next_payload(rail, stream);
    size_t bytes = payload == NULL ? 0 : min_size(note->bytes - note->offset, rail->payload_bytes);
    if (message_send(peer, MESSAGE_NOTE, note, sizeof *note, payload, bytes) != PLAIT_RAIL_OK)
        return false;
    rail->news++;
    note->offset += bytes;
    if (payload == NULL || note->offset == note->bytes)
        drop_first_stream(peer);
    return true;
}

static void advance(plait_rail_peer *peer)
{
    for (unsigned sent = 0; sent < NOTES_PER_TURN; sent++)
        if (list_is_empty(&peer->streams) || !send_note(peer))
            break;
    if (list_is_empty(&peer->streams))
        list_remove(&peer->in_streaming);
}

/* New room goes first to a packet that was refused, or a long transfer would hold it up. */
void streams_advance(plait_rail *rail, bool may_have_new_room)
{
    list_for_each (node, &rail->streaming_peers) {
        plait_rail_peer *peer = container_of(node, plait_rail_peer, in_streaming);
        if (!(may_have_new_room && peer->packet_was_refused))
            advance(peer);
        peer->packet_was_refused = false;
    }
}

static void end(struct stream_transfer *transfer, const char *failure)
{
    list_remove(&transfer->stream.in_peer);
    directory_remove(&transfer->entry);
    transfer_end(&transfer->base, failure);
}

plait_rail_result stream_transfer(plait_rail_peer *peer, const plait_rail_transfer *request)
{
    plait_rail *rail = peer->rail;
    struct stream_transfer *transfer = transfer_create(peer, sizeof *transfer, request->token);
    if (transfer == NULL)
        return peer_refuse(peer);
    struct note *note = &transfer->stream.next;
    if (request->key_bytes != sizeof note->region) {
        transfer_end(&transfer->base, "the key is damaged");
        return PLAIT_RAIL_OK;
    }
    *note = (struct note){.sender = rail->identity,
                          .transfer = ++rail->last_number,
                          .address = request->address,
                          .bytes = (uint32_t)request->bytes,
                          .kind = request->writes ? NOTE_WRITE : NOTE_READ};
    memcpy(&note->region, request->key, sizeof note->region);
    transfer->local = request->local;
    directory_add(&rail->transfers, &transfer->entry, note->transfer);
    enqueue(peer, &transfer->stream);
    advance(peer);
    return PLAIT_RAIL_OK;
}

void streams_abandon(plait_rail_peer *peer, const char *failure)
{
    while (!list_is_empty(&peer->streams))
        drop_first_stream(peer);
    list_remove(&peer->in_streaming);
    list_for_each (node, &peer->transfers)
        end(container_of(node, struct stream_transfer, base.node), failure);
}

/* Receiving */

static void answer(plait_rail_peer *peer, const struct note *question, enum note_kind kind)
{
    /* The peer's last connection may have left questions too. */
    if (peer->answer_count == 2 * TRANSFERS_PER_PEER) {
        peer_fail(peer, UCS_ERR_EXCEEDS_LIMIT);
        return;
    }
    struct stream *stream = malloc(sizeof *stream);
    if (stream == NULL) {
        peer_fail(peer, UCS_ERR_NO_MEMORY);
        return;
    }
    stream->next = *question;
    stream->next.sender = peer->rail->identity;
    stream->next.kind = kind;
    peer->answer_count++;
    enqueue(peer, stream);
}

/* A peer's writes come one after another. One is whole if none of its notes was refused, or came
 * while the peer was disconnected. */
static void take_write(plait_rail_peer *peer, const struct note *note, const void *payload,
                       size_t bytes)
{
    bool follows = note->offset == 0 ||
                   (note->transfer == peer->write.transfer && note->offset == peer->write.bytes);
    char *to = follows ? locate(peer->rail, note, PLAIT_RAIL_DESTINATION) : NULL;
    if (to != NULL) {
        memcpy(to, payload, bytes);
        peer->write.transfer = note->transfer;
        peer->write.bytes = note->offset + bytes;
    }
    if (note->offset + bytes == note->bytes)
        answer(peer, note, to != NULL ? NOTE_DONE : NOTE_REFUSED);
}

static void take_question(plait_rail *rail, const struct note *note, const void *payload,
                          size_t bytes)
{
    struct entry *entry = directory_find(&rail->peers, note->sender);
    if (entry == NULL)
        return;
    plait_rail_peer *peer = container_of(entry, plait_rail_peer, entry);
    if (note->kind == NOTE_READ)
        answer(peer, note, NOTE_DATA);
    else
        take_write(peer, note, payload, bytes);
}

static void take_answer(plait_rail *rail, const struct note *note, const void *payload,
                        size_t bytes)
{
    struct entry *entry = directory_find(&rail->transfers, note->transfer);
    if (entry == NULL)
        return;
    struct stream_transfer *transfer = container_of(entry, struct stream_transfer, entry);
    const struct note *question = &transfer->stream.next;
    if (question->kind == NOTE_READ && note->kind == NOTE_DATA && note->bytes == question->bytes &&
        note->offset == transfer->received) {
        memcpy(transfer->local + note->offset, payload, bytes);
        transfer->received += bytes;
        if (transfer->received == question->bytes)
            end(transfer, NULL);
    } else if (question->kind == NOTE_WRITE && note->kind == NOTE_DONE) {
        end(transfer, NULL);
    } else {
        end(transfer, note->kind == NOTE_REFUSED
                          ? "the peer has no such memory registered for this use"
                          : "the peer's answer makes no sense");
    }
}

void stream_receive(plait_rail *rail, const void *header, const void *payload, size_t bytes)
{
    struct note note;
    memcpy(&note, header, sizeof note);
    if (!range_holds(0, note.bytes, note.offset, bytes))
        return;
    if (is_answer(&note))
        take_answer(rail, &note, payload, bytes);
    else
        take_question(rail, &note, payload, bytes);
}
