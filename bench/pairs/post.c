#include "post.h"

#include "../support.h"

#include <plait/message.h>

#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

/* A frozen rank takes no mail, and a run may last for days. */
enum { TAG = 1, MOST_UNSENT = 4096 };

struct parcel {
    STAILQ_ENTRY(parcel) link;
    plait_request *request;
    struct letter *letter;
};

STAILQ_HEAD(parcels, parcel);

/* A receive from any rank would connect all with all, and fail at the first death. */
struct neighbor {
    int rank;
    plait_request *receive; /* NULL once it is gone */
    plait_envelope envelope;
    struct letter *inbox;
    struct parcels unsent;
    int unsent_count;
};

struct post {
    plait_group *group;
    int rank;
    int ranks;
    struct hosts hosts;
    struct neighbor *neighbors; /* in the order of their ranks */
    size_t neighbor_count;
    uint64_t *last_step; /* that each rank has written of */
    struct parcels arrived;
};

static void find_hosts(struct post *post)
{
    struct hosts *hosts = &post->hosts;

    hosts->of_rank = allocate((size_t)post->ranks, sizeof(int));
    hosts->first_rank = allocate((size_t)post->ranks, sizeof(int));
    for (int rank = 0; rank < post->ranks; rank++) {
        const char *name = plait_group_host(post->group, rank);
        int host = hosts->count - 1;

        while (host >= 0 &&
               strcmp(name, plait_group_host(post->group, hosts->first_rank[host])) != 0)
            host--;
        if (host < 0)
            hosts->first_rank[host = hosts->count++] = rank;
        hosts->of_rank[rank] = host;
    }
}

/* The first rank of the next host, passing over the conductor's. */
static int relay_of(const struct post *post, int member)
{
    const struct hosts *hosts = &post->hosts;
    int host = hosts->of_rank[member];

    if (host == 0 || hosts->count < 3)
        return PLAIT_NO_RANK;
    return hosts->first_rank[host % (hosts->count - 1) + 1];
}

static bool is_neighbor(const struct post *post, int rank)
{
    return rank != post->rank &&
           (post->rank == CONDUCTOR || rank == CONDUCTOR || relay_of(post, post->rank) == rank ||
            relay_of(post, rank) == post->rank);
}

static void listen_to(struct post *post, struct neighbor *neighbor)
{
    /* A call that fails leaves the request NULL. */
    plait_recv(post->group, neighbor->inbox, sizeof *neighbor->inbox, neighbor->rank, TAG,
               &neighbor->envelope, PLAIT_WITH(.request = &neighbor->receive, .timeout = -1));
}

struct post *post_open(plait_group *group)
{
    struct post *post = allocate(1, sizeof *post);

    *post = (struct post){.group = group, .rank = plait_rank(group), .ranks = plait_size(group)};
    STAILQ_INIT(&post->arrived);
    find_hosts(post);
    post->last_step = allocate((size_t)post->ranks, sizeof *post->last_step);
    post->neighbors = allocate((size_t)post->ranks, sizeof *post->neighbors);
    for (int rank = 0; rank < post->ranks; rank++) {
        if (!is_neighbor(post, rank))
            continue;

        struct neighbor *neighbor = &post->neighbors[post->neighbor_count++];
        neighbor->rank = rank;
        neighbor->inbox = allocate(1, sizeof *neighbor->inbox);
        STAILQ_INIT(&neighbor->unsent);
        listen_to(post, neighbor);
    }
    return post;
}

static struct parcel *add_parcel(struct parcels *parcels, const struct letter *letter, size_t bytes)
{
    struct parcel *parcel = allocate(1, sizeof *parcel);

    parcel->letter = memcpy(allocate(1, sizeof *letter), letter, bytes);
    STAILQ_INSERT_TAIL(parcels, parcel, link);
    return parcel;
}

static struct letter *unwrap_first(struct parcels *parcels)
{
    struct parcel *parcel = STAILQ_FIRST(parcels);
    struct letter *letter = parcel->letter;

    STAILQ_REMOVE_HEAD(parcels, link);
    free(parcel);
    return letter;
}

static void discard(struct parcels *parcels)
{
    while (!STAILQ_EMPTY(parcels))
        free(unwrap_first(parcels));
}

void post_close(struct post *post)
{
    for (size_t i = 0; i < post->neighbor_count; i++) {
        discard(&post->neighbors[i].unsent);
        free(post->neighbors[i].inbox);
    }
    discard(&post->arrived);
    free(post->neighbors);
    free(post->last_step);
    free(post->hosts.of_rank);
    free(post->hosts.first_rank);
    free(post);
}

const struct hosts *post_hosts(const struct post *post)
{
    return &post->hosts;
}

static int compare_with_rank(const void *rank, const void *neighbor)
{
    return *(const int *)rank - ((const struct neighbor *)neighbor)->rank;
}

static void hand_to(struct post *post, int rank, const struct letter *letter, size_t bytes)
{
    struct neighbor *neighbor =
        bsearch(&rank, post->neighbors, post->neighbor_count, sizeof *neighbor, compare_with_rank);

    if (!neighbor || !neighbor->receive || neighbor->unsent_count == MOST_UNSENT)
        return;

    struct parcel *parcel = add_parcel(&neighbor->unsent, letter, bytes);
    neighbor->unsent_count++;
    plait_send(post->group, parcel->letter, bytes, rank, TAG,
               PLAIT_WITH(.request = &parcel->request, .timeout = -1));
}

static void keep(struct post *post, const struct letter *letter, size_t bytes)
{
    if (letter->step <= post->last_step[letter->from])
        return;
    post->last_step[letter->from] = letter->step;
    add_parcel(&post->arrived, letter, bytes);
}

void post_send(struct post *post, struct letter *letter, size_t bytes)
{
    letter->from = post->rank;
    if (letter->to == post->rank) {
        keep(post, letter, bytes);
        return;
    }
    hand_to(post, letter->to, letter, bytes);
    hand_to(post, relay_of(post, post->rank == CONDUCTOR ? letter->to : post->rank), letter, bytes);
}

void post_send_to_wards(struct post *post, struct letter *letter, size_t bytes)
{
    for (size_t i = 0; i < post->neighbor_count; i++) {
        letter->to = post->neighbors[i].rank;
        if (relay_of(post, letter->to) == post->rank)
            hand_to(post, letter->to, letter, bytes);
    }
}

static void release_sent(struct neighbor *neighbor)
{
    for (struct parcel *parcel; (parcel = STAILQ_FIRST(&neighbor->unsent));) {
        bool done = !parcel->request;

        if (!done)
            plait_test(parcel->request, &done);
        if (!done)
            return;
        free(unwrap_first(&neighbor->unsent));
        neighbor->unsent_count--;
    }
}

static void collect_from(struct post *post, struct neighbor *neighbor)
{
    while (neighbor->receive) {
        bool done = false;
        plait_status status = plait_test(neighbor->receive, &done);

        if (!done)
            return;
        neighbor->receive = NULL;
        if (status != PLAIT_OK)
            return;
        if (neighbor->inbox->to == post->rank)
            keep(post, neighbor->inbox, neighbor->envelope.bytes);
        else
            hand_to(post, neighbor->inbox->to, neighbor->inbox, neighbor->envelope.bytes);
        listen_to(post, neighbor);
    }
}

void post_sort(struct post *post)
{
    for (size_t i = 0; i < post->neighbor_count; i++) {
        collect_from(post, &post->neighbors[i]);
        release_sent(&post->neighbors[i]);
    }
}

struct letter *post_take(struct post *post)
{
    if (STAILQ_EMPTY(&post->arrived))
        post_sort(post);
    return STAILQ_EMPTY(&post->arrived) ? NULL : unwrap_first(&post->arrived);
}
