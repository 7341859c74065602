/* The network's lines. While two workers meet and part, their records are changed on the way, with
 * or without a new proof of the key, and anything at all is written between them. */
#include "network.h"

#include "core/address.h"

#include <stdlib.h>

bool __real_line_send(int fd, enum record_kind kind, const void *body, size_t bytes);
bool __wrap_line_send(int fd, enum record_kind kind, const void *body, size_t bytes);

/* What is to happen to a record that has yet to be sent. */
static struct plot {
    struct network *network; /* NULL if nothing is */
    unsigned spared;         /* the records that pass first */
    enum { CHANGE_WORD, CHANGE_KIND, CHANGE_LENGTH, LOSE, FAIL, DEEDS } deed;
    bool proves;
    size_t offset;
    uint64_t number;
} plot;

static int stranger = -1;

static void prove(struct network *network, struct card *card, size_t bytes)
{
    address_store(address_fields(&card->address), &card->address);
    card->proof = siphash(&network_key, &card->nonces, bytes - offsetof(struct card, nonces));
    network_distrust(network);
}

bool __wrap_line_send(int fd, enum record_kind kind, const void *body, size_t bytes)
{
    struct network *network = plot.network;
    if (network == NULL || plot.spared-- > 0)
        return __real_line_send(fd, kind, body, bytes);
    plot.network = NULL;
    if (plot.deed == LOSE || plot.deed == FAIL)
        return plot.deed == LOSE;
    static union {
        struct card card;
        unsigned char bytes[LONGEST_RECORD + 8];
    } forged;
    memset(&forged, 0, sizeof forged);
    if (bytes > 0)
        memcpy(forged.bytes, body, bytes);
    if (plot.deed == CHANGE_WORD)
        memcpy(forged.bytes + plot.offset, &plot.number, plot.number > UINT32_MAX ? 8 : 4);
    else if (plot.deed == CHANGE_KIND)
        kind = (uint16_t)plot.number;
    else
        bytes = (bytes + plot.number) % sizeof forged.bytes;
    if (plot.proves && bytes >= sizeof forged.card)
        prove(network, &forged.card, bytes);
    return __real_line_send(fd, kind, forged.bytes, bytes);
}

static void hatch_plot(struct network *network)
{
    unsigned choice = take_byte(network->input);
    plot = (struct plot){
        .network = network, .spared = choice % 4, .proves = choice & 4, .deed = choice / 8 % DEEDS};
    plot.offset = take_byte(network->input) % 128 * sizeof(uint32_t);
    plot.number = take_number(network->input);
}

static void write_record(struct input *input, int fd)
{
    enum record_kind kind = take_byte(input) % 8;
    size_t bytes = take_number(input) % (LONGEST_RECORD + 8);
    void *body = take_words(input, bytes);
    __real_line_send(fd, kind, body, bytes);
    free(body);
}

static void write_bytes(struct input *input, int fd)
{
    size_t bytes = min_size(take_byte(input), input->left);
    send(fd, input->next, bytes, MSG_NOSIGNAL);
    input->next += bytes;
    input->left -= bytes;
}

static void hang_up_stranger(void)
{
    if (stranger >= 0)
        line_close_socket(stranger);
    stranger = -1;
}

static int take_line_to_write(struct network *network, bool as_stranger)
{
    const struct net *net = network_take_net(network);
    if (!as_stranger) {
        const struct net_link *link = network_take_link(network, net);
        return link != NULL ? link->line.socket.fd : -1;
    }
    if (stranger < 0)
        stranger = line_dial(&net->advertised, net->ports.first);
    return stranger;
}

static void meddle(struct network *network)
{
    enum { WRITE_RECORD, WRITE_BYTES = 2, HANG_UP, PLOT, ACTS = 8, AS_STRANGER = 8 };
    unsigned choice = take_byte(network->input), act = choice % ACTS;
    if (act >= PLOT) {
        hatch_plot(network);
        return;
    }
    int fd = take_line_to_write(network, choice & AS_STRANGER);
    if (act < WRITE_BYTES)
        write_record(network->input, fd);
    else if (act == WRITE_BYTES)
        write_bytes(network->input, fd);
    else if (choice & AS_STRANGER)
        hang_up_stranger();
    else
        shutdown(fd, SHUT_RDWR);
}

void fuzz_records(struct input *input)
{
    network_run(input, false, meddle);
    plot.network = NULL;
    hang_up_stranger();
}
