#include "cli/path_survey.h"

#include "cli/info.h"

#include <plait/message.h>

#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { TAG_GREETING = 0, NAP_NANOSECONDS = 500 * 1000 };

/* The messages are empty, so one that is never delivered holds no memory of ours. */
struct attempt {
    int rank;
    plait_request *requests[2];
    char *failure;
};

double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

void nap(void)
{
    nanosleep(&(struct timespec){.tv_nsec = NAP_NANOSECONDS}, NULL);
}

void layout_read(struct layout *layout, plait_group *group)
{
    *layout = (struct layout){group, plait_rank(group), plait_size(group), .hosts = 0};
    size_t ranks = (size_t)layout->ranks;
    int *counts = allocated(calloc(ranks, sizeof *counts));
    layout->host_of = allocated(calloc(ranks, sizeof(int)));
    layout->local_of = allocated(calloc(ranks, sizeof(int)));
    layout->host_names = allocated(calloc(ranks, sizeof(char *)));
    for (int rank = 0; rank < layout->ranks; rank++) {
        const char *name = plait_group_host(group, rank);
        int host = layout->hosts - 1;
        while (host >= 0 && strcmp(name, layout->host_names[host]) != 0)
            host--;
        if (host < 0)
            layout->host_names[host = layout->hosts++] = name;
        layout->host_of[rank] = host;
        layout->local_of[rank] = counts[host]++;
    }
    free(counts);
}

void layout_release(struct layout *layout)
{
    free(layout->host_of);
    free(layout->local_of);
    free(layout->host_names);
}

static bool is_tried(const struct layout *layout, int rank)
{
    int own = layout->local_of[layout->rank], its = layout->local_of[rank];
    return layout->host_of[rank] == layout->host_of[layout->rank] ? own + its == 1 : own == its;
}

static void note(struct attempt *attempt, plait_status status)
{
    if (status != PLAIT_OK && !attempt->failure)
        attempt->failure = format_text("%s", plait_last_error());
}

static void begin(struct attempt *attempt, plait_group *group, int rank)
{
    attempt->rank = rank;
    note(attempt, plait_recv(group, NULL, 0, rank, TAG_GREETING, NULL,
                             PLAIT_WITH(.request = &attempt->requests[0], .timeout = -1)));
    note(attempt, plait_send(group, NULL, 0, rank, TAG_GREETING,
                             PLAIT_WITH(.request = &attempt->requests[1], .timeout = -1)));
}

static bool has_ended(struct attempt *attempt)
{
    for (int i = 0; i < 2; i++) {
        bool done = false;
        if (attempt->requests[i])
            note(attempt, plait_test(attempt->requests[i], &done));
        if (done)
            attempt->requests[i] = NULL;
    }
    return attempt->failure || (!attempt->requests[0] && !attempt->requests[1]);
}

static json_t *describe_path(const plait_path *path)
{
    json_t *lanes = json_array();
    for (int i = 0; i < path->lane_count; i++)
        json_array_append_new(lanes, json_pack("{s:s, s:s}", "device", path->lanes[i].device,
                                               "peer_device", path->lanes[i].peer_device));
    return allocated(json_pack("{s:s, s:s?, s:b, s:o}", "transport", path->transport, "provider",
                               *path->provider ? path->provider : NULL, "rdma", path->is_rdma,
                               "lanes", lanes));
}

/* Takes over `value`. */
static void file_under(json_t *entries, const char *key, json_t *value, int rank)
{
    size_t i = 0;
    while (i < json_array_size(entries) &&
           !json_equal(json_object_get(json_array_get(entries, i), key), value))
        i++;
    if (i == json_array_size(entries))
        json_array_append_new(entries, allocated(json_pack("{s:O, s:[]}", key, value, "ranks")));
    json_array_append_new(json_object_get(json_array_get(entries, i), "ranks"), json_integer(rank));
    json_decref(value);
}

static void conclude(struct attempt *attempt, plait_group *group, json_t *entries)
{
    plait_path path = {.size = sizeof path};
    if (!attempt->failure)
        note(attempt, plait_group_path(group, attempt->rank, &path));
    if (attempt->failure)
        file_under(entries, "reason", text_value(attempt->failure), attempt->rank);
    else
        file_under(entries, "path", describe_path(&path), attempt->rank);
    free(attempt->failure);
}

json_t *survey_paths(const struct layout *layout, double timeout)
{
    struct attempt *attempts = allocated(calloc((size_t)layout->hosts, sizeof *attempts));
    json_t *entries = allocated(json_array());
    size_t open = 0;
    for (int rank = 0; rank < layout->ranks; rank++)
        if (is_tried(layout, rank))
            begin(&attempts[open++], layout->group, rank);
    for (double deadline = seconds_now() + timeout; open > 0; nap()) {
        bool is_late = seconds_now() > deadline;
        for (size_t i = open; i-- > 0;) {
            bool ended = has_ended(&attempts[i]);
            if (!ended && !is_late)
                continue;
            if (!ended)
                attempts[i].failure = format_text("no answer within %g s", timeout);
            conclude(&attempts[i], layout->group, entries);
            attempts[i] = attempts[--open];
        }
    }
    free(attempts);
    return entries;
}
