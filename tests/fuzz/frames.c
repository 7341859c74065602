/* The network's entry for packets. Between two connected workers, frames are lost, doubled, damaged
 * and made up: by a stranger, and by one who can seal them. */
#include "module.h"
#include "network.h"

#include <stdlib.h>

static void seal(struct network *network, const plait_rail *to, struct flight *flight)
{
    const struct net *net = to->events->context;
    struct frame frame;
    memcpy(&frame, flight->header, sizeof frame);
    if (frame.link >= net->link_capacity || net->links[frame.link] == NULL)
        return;
    frame.token = net->links[frame.link]->token;
    frame.seal = frame_seal(net->links[frame.link]->unsealing, &frame, flight->bytes);
    memcpy(flight->header, &frame, sizeof frame);
    network_distrust(network);
}

static struct flight *make_up(struct network *network, plait_rail *to)
{
    struct input *input = network->input;
    const struct net_link *link = network_take_link(network, to->events->context);
    unsigned kind = take_byte(input);
    size_t bytes = take_number(input) % (2 * MODULE_PAYLOAD_BYTES);
    struct frame frame = {.link = link != NULL ? link->index : (uint32_t)take_number(input)};
    frame.code = kind == FRAME_HELLO ? kind : packet_code(kind % 32, bytes + take_number(input));
    frame.first = take_number(input);
    frame.second = take_number(input);
    frame.sequence = (link != NULL ? link->received : 0) + (uint32_t)take_number(input);
    frame.received = (uint32_t)take_number(input);
    return module_launch(to, &frame, take_words(input, bytes), bytes);
}

/* Replaces a word of the header or of the payload. */
static void damage(struct network *network, struct flight *flight)
{
    size_t offset = take_byte(network->input) % 32 * sizeof(uint32_t);
    uint64_t word = take_number(network->input);
    size_t width = offset % sizeof word == 0 && word > UINT32_MAX ? sizeof word : sizeof(uint32_t);
    if (offset < sizeof flight->header) {
        memcpy(flight->header + offset, &word, width);
    } else if (offset - sizeof flight->header + width <= flight->bytes) {
        memcpy(flight->payload + offset - sizeof flight->header, &word, width);
        network_distrust(network); /* only the fabric's own checksum covers a payload */
    }
}

static void duplicate(plait_rail *to, const struct flight *flight)
{
    void *payload = malloc(flight->bytes);
    REQUIRE(payload != NULL);
    module_launch(to, flight->header, memcpy(payload, flight->payload, flight->bytes),
                  flight->bytes);
}

static void meddle(struct network *network)
{
    enum { MAKE_UP, DAMAGE = 3, DROP = 5, DUPLICATE, SHORTEN, ACTS, SEALED = 8 };
    unsigned choice = take_byte(network->input), act = choice % ACTS;
    plait_rail *to = &module.rails[choice / 16 % MODULE_RAILS];
    if (to->events == NULL || (act >= DAMAGE && list_is_empty(&to->flights)))
        return;
    struct flight *flight = act < DAMAGE
                                ? make_up(network, to)
                                : container_of(choice & 64 ? to->flights.prev : to->flights.next,
                                               struct flight, in_rail);
    if (act == DROP) {
        module_drop(flight);
        return;
    }
    if (act == DUPLICATE)
        duplicate(to, flight);
    else if (act == SHORTEN && (choice & 128))
        flight->header_bytes = take_byte(network->input) % sizeof flight->header;
    else if (act == SHORTEN)
        flight->bytes = take_number(network->input) % (flight->bytes + 1);
    else if (act >= DAMAGE)
        damage(network, flight);
    if (choice & SEALED)
        seal(network, to, flight);
}

void fuzz_frames(struct input *input)
{
    network_run(input, true, meddle);
}
