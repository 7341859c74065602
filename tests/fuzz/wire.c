/* The core's decoder. A stand-in for a backend gives endpoint_receive any sequence of packets, on a
 * worker whose application is at work. The stand-in keeps the contract of core/backend.h; only the
 * peer behind it is mad. */
#include "application.h"
#include "core/endpoint.h"

#include <errno.h>
#include <stdlib.h>

enum { MOST_PAYLOAD = 256 << 10, SHARED_WORDS = 2, PEER_HEAP_BYTES = 1 << 20 };
enum { ONE_PACKET = PACKET_WHOLE_BYTES }; /* after which there is no room */

struct stand_in {
    struct link link;
    struct input *input;
    bool is_severed;
    size_t takes; /* the most of a long payload; 0 while there is no room */
    int attach_error;
    enum presence presence;
    _Atomic uint32_t words[2][SHARED_WORDS];
};

#define stand_in_of(pointer) container_of(pointer, struct stand_in, link)

static ssize_t send_packet(struct link *link, const struct packet *packet, const void *payload,
                           size_t bytes)
{
    struct stand_in *peer = stand_in_of(link);
    REQUIRE(!peer->is_severed);
    if (peer->takes == 0)
        return -1;
    require_readable(payload, bytes);
    input_hear(peer->input, packet->second);
    if (packet_kind(packet) == PACKET_OFFER)
        input_hear_words(peer->input, payload, bytes);
    size_t taken = min_size(bytes, peer->takes);
    if (peer->takes == ONE_PACKET)
        peer->takes = link->room = 0;
    return (ssize_t)taken;
}

static void post_packet(struct link *link, const void *payload, size_t bytes, uint64_t first,
                        uint64_t second, uint32_t code)
{
    REQUIRE(bytes <= PACKET_SHORT_BYTES);
    REQUIRE(send_packet(link, &(struct packet){code, first, second}, payload, bytes) >= 0);
}

static void sever(struct link *link)
{
    stand_in_of(link)->is_severed = true;
}

static void disconnect(struct link *link)
{
    free(stand_in_of(link));
}

static void describe_path(const struct link *link, plait_path *path)
{
    (void)link;
    strcpy(path->transport, "stand-in");
}

static enum presence presence(struct link *link)
{
    return stand_in_of(link)->presence;
}

static _Atomic uint32_t *shared_word(struct link *link, bool ours, uint32_t index)
{
    return index < SHARED_WORDS ? &stand_in_of(link)->words[ours][index] : NULL;
}

/* A range ends where the heap does, so that ASan sees a step past it. */
static void *map(struct link *link, uint64_t offset, size_t bytes)
{
    static char heap[PEER_HEAP_BYTES];
    (void)link;
    bool fits = offset <= sizeof heap && bytes <= sizeof heap - offset;
    return fits ? heap + sizeof heap - bytes : NULL;
}

static int read_memory(struct link *link, void *to, uint64_t address, size_t bytes)
{
    (void)address;
    memset(to, 1, bytes);
    return stand_in_of(link)->attach_error;
}

static int write_memory(struct link *link, uint64_t address, const void *from, size_t bytes)
{
    (void)address;
    require_readable(from, bytes);
    return stand_in_of(link)->attach_error;
}

static bool begin_writing(struct link *link)
{
    return presence(link) != PRESENCE_CLOSED;
}

static void end_writing(struct link *link)
{
    (void)link;
}

/* The peer's own writes are not played. */
static bool may_write(struct link *link)
{
    (void)link;
    return false;
}

static const struct backend_ops operations = {.describe_path = describe_path,
                                              .sever = sever,
                                              .disconnect = disconnect,
                                              .send = send_packet,
                                              .post = post_packet,
                                              .presence = presence,
                                              .shared_word = shared_word,
                                              .map = map,
                                              .read = read_memory,
                                              .write = write_memory,
                                              .begin_writing = begin_writing,
                                              .end_writing = end_writing,
                                              .may_write = may_write};

/* What the peers do, with the worker held */

static void connect_peer(struct application *application, struct backend *backend, unsigned number)
{
    plait_endpoint *endpoint =
        endpoint_for_caller(application->worker, &(plait_address){{(unsigned char)number}});
    REQUIRE(endpoint != NULL);
    application->peers[number] = endpoint;
    struct stand_in *peer = malloc(sizeof *peer);
    REQUIRE(peer != NULL);
    *peer = (struct stand_in){
        .link = {.backend = backend, .room = 1}, .input = application->input, .takes = SIZE_MAX};
    endpoint_revive(endpoint);
    endpoint_attach(endpoint, &peer->link);
    endpoint_connected(endpoint);
}

static void deliver(struct stand_in *peer)
{
    struct input *input = peer->input;
    unsigned kind = take_byte(input) % 32;
    size_t bytes = take_number(input) % (MOST_PAYLOAD + 1);
    /* A message's length is most often that of its payload. */
    struct packet packet = {.code = packet_code(kind, bytes + take_number(input))};
    packet.first = take_number(input);
    packet.second = take_number(input);
    void *payload = take_words(input, bytes);
    endpoint_receive(peer->link.endpoint, &packet, payload, bytes);
    free(payload);
}

static void change_mood(struct stand_in *peer)
{
    static const size_t takes[] = {SIZE_MAX, 0, ONE_PACKET, 16 << 10};
    static const int errors[] = {0, EPERM, EFAULT, ESRCH};
    unsigned mood = take_byte(peer->input);
    peer->takes = takes[mood % 4];
    peer->link.room = peer->takes > 0;
    peer->attach_error = errors[mood / 4 % 4];
    peer->presence = mood / 16 % 4;
    peer->words[mood / 64 % 2][mood / 128] = (uint32_t)take_number(peer->input);
}

static void peer_act(struct application *application, struct backend *backend, unsigned choice)
{
    enum { CHANGE_MOOD = 5, DIE = 7, ACTS };
    unsigned number = choice / ACTS % PEERS, act = choice % ACTS;
    plait_endpoint *endpoint = application->peers[number];
    struct link *link = endpoint != NULL ? endpoint_live_link(endpoint) : NULL;
    if (link == NULL)
        connect_peer(application, backend, number);
    else if (act == DIE)
        endpoint_gone(endpoint, PLAIT_PEER_LOST, "has died");
    else if (act == CHANGE_MOOD)
        change_mood(stand_in_of(link));
    else
        deliver(stand_in_of(link));
}

void fuzz_wire(struct input *input)
{
    static const char *const settings[] = {"transport=shm", "transport=shm eager_limit=16",
                                           "transport=shm eager_limit=16 cma=on",
                                           "transport=shm cma=off"};
    struct application application;
    application_start(&application, input, settings[take_byte(input) % ARRAY_LENGTH(settings)]);
    plait_worker *worker = application.worker;
    struct backend backend = {.ops = &operations, .worker = worker};

    plait_worker_hold(worker);
    for (unsigned number = 0; number < PEERS; number++)
        connect_peer(&application, &backend, number);
    plait_worker_release(worker);

    while (input->left > 0) {
        unsigned choice = take_byte(input);
        if (choice < 128) {
            application_act(&application, choice);
            continue;
        }
        plait_worker_hold(worker);
        peer_act(&application, &backend, choice);
        plait_worker_release(worker);
    }
    application_end(&application);
}
