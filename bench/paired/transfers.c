/* plait's twin of fi_pingpong and ucx_perftest, for two ranks:
 *
 *     transfers pingpong|stream BYTES ITERATIONS WINDOW
 *
 * Like them, and unlike `plait bench`, it sends one unchanging buffer into one other, and gives the
 * mean over the whole run. It prints, as JSON, the seconds for one transfer and the path. */
#include "../arguments.h"
#include "../document.h"
#include "../route.h"

#include <plait/plait.h>

#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum { TAG = 1, PAGE_BYTES = 4096, WARM_UP_SHARE = 10, LARGEST_WINDOW = 1024 };

struct pair {
    plait_group *group;
    int peer;
    bool leads;
    size_t bytes;
    int window;
    unsigned char *source;
    unsigned char *sink;
};

static void ping_pong(const struct pair *pair, int iterations)
{
    for (int i = 0; i < iterations; i++) {
        if (pair->leads)
            must(plait_send(pair->group, pair->source, pair->bytes, pair->peer, TAG, NULL));
        must(plait_recv(pair->group, pair->sink, pair->bytes, pair->peer, TAG, NULL, NULL));
        if (!pair->leads)
            must(plait_send(pair->group, pair->source, pair->bytes, pair->peer, TAG, NULL));
    }
}

/* The window slides, and the run ends when the receiver says that it has everything. */
static void stream(const struct pair *pair, int iterations)
{
    plait_request *requests[LARGEST_WINDOW] = {NULL};

    for (int i = 0; i < iterations; i++) {
        plait_request **request = &requests[i % pair->window];

        must(plait_wait(*request));
        if (pair->leads)
            must(plait_send(pair->group, pair->source, pair->bytes, pair->peer, TAG,
                            PLAIT_WITH(.request = request)));
        else
            must(plait_recv(pair->group, pair->sink, pair->bytes, pair->peer, TAG, NULL,
                            PLAIT_WITH(.request = request)));
    }
    must(plait_wait_all(requests, (size_t)pair->window, NULL));
    must(pair->leads ? plait_recv(pair->group, NULL, 0, pair->peer, TAG, NULL, NULL)
                     : plait_send(pair->group, NULL, 0, pair->peer, TAG, NULL));
}

static unsigned char *new_buffer(size_t bytes)
{
    void *buffer;

    if (posix_memalign(&buffer, PAGE_BYTES, bytes) != 0)
        quit(EXIT_FAILURE, "no memory for a buffer of %zu bytes", bytes);
    return buffer;
}

static void report(const struct pair *pair, double seconds)
{
    plait_path path = {.size = sizeof path};
    json_t *result = json_object();

    must(plait_group_path(pair->group, pair->peer, &path));
    put(result, "seconds", json_real(seconds));
    put(result, "path", route_describe(&path));
    document_finish(result, NULL, NULL, true);
}

static void measure(struct pair *pair, bool streams, int iterations)
{
    void (*run)(const struct pair *, int) = streams ? stream : ping_pong;

    for (size_t i = 0; i < pair->bytes; i++)
        pair->source[i] = (unsigned char)(1 + i % 251);
    run(pair, 1 + iterations / WARM_UP_SHARE);
    memset(pair->sink, 0, pair->bytes);
    must(plait_barrier(pair->group, NULL));

    int64_t start = clock_nanoseconds();
    run(pair, iterations);
    double seconds = seconds_since(start) / iterations / (streams ? 1 : 2);

    if (!(streams && pair->leads) && memcmp(pair->sink, pair->source, pair->bytes) != 0)
        quit(EXIT_FAILURE, "plait delivered wrong data");
    if (pair->leads)
        report(pair, seconds);
    must(plait_barrier(pair->group, NULL));
}

int main(int argc, char **argv)
{
    plait_world *world;

    if (argc != 5 || (strcmp(argv[1], "pingpong") != 0 && strcmp(argv[1], "stream") != 0))
        refuse("usage: transfers pingpong|stream BYTES ITERATIONS WINDOW");

    struct pair pair = {.bytes = (size_t)parse_count("BYTES", argv[2], INT_MAX),
                        .window = parse_count("WINDOW", argv[4], LARGEST_WINDOW)};
    int iterations = parse_count("ITERATIONS", argv[3], INT_MAX);

    must(plait_init(NULL, &world));
    pair.group = plait_world_group(world);
    if (plait_size(pair.group) != 2)
        refuse("transfers needs two ranks");
    pair.leads = plait_rank(pair.group) == 0;
    pair.peer = pair.leads;
    pair.source = new_buffer(pair.bytes);
    pair.sink = new_buffer(pair.bytes);
    measure(&pair, strcmp(argv[1], "stream") == 0, iterations);
    must(plait_finalize(world, NULL));
    free(pair.source);
    free(pair.sink);
    return EXIT_SUCCESS;
}
