#include "collective/network/letters.h"

#include <stdlib.h>

/* A waiter that never sleeps audits after so many stalls, which come every millisecond or sooner.
 */
enum { STALLS_BEFORE_AUDIT = 64 };

struct letter {
    plait_group *group;
    plait_request *request; /* NULL once it has completed */
    int rank;
    bool is_receive;
    bool is_audited;
    bool is_called_in;
    size_t bytes;
    plait_envelope envelope;
};

struct letters {
    unsigned posted;
    unsigned pending;
    unsigned stalls;
    bool recalled;
    struct letter all[MOST_LETTERS];
};

static void fail_passed_over(plait_group *group, int rank)
{
    const struct record *record = &group->series.record;
    char text[SIGNATURE_TEXT_BYTES];
    signature_describe(record->recent[record->started % RECENT_SIGNATURES], text);
    collective_fail(group, PLAIT_ERR_MISMATCH,
                    "rank %d called %s, but rank %d called something else, then or earlier, and is "
                    "now too far ahead to say what",
                    group->world->rank, text, group_world_rank(group, rank));
}

static void on_complete(void *context, plait_status status, const char *message)
{
    struct letter *letter = context;
    plait_group *group = letter->group;
    struct letters *letters = group->series.letters;
    letter->request = NULL;
    if (--letters->pending == 0)
        letters->posted = letters->stalls = 0;
    if (letters->recalled)
        return;
    bool has_arrived = letter->is_receive && (status == PLAIT_OK || status == PLAIT_ERR_TRUNCATED);
    if (has_arrived && letter->envelope.bytes != letter->bytes)
        collective_fail_share(group, letter->rank, letter->envelope.bytes, letter->bytes);
    else if (status == PLAIT_ERR_CANCELED && letter->is_called_in)
        fail_passed_over(group, letter->rank);
    else if (status == PLAIT_ERR_PEER &&
             plait_endpoint_state(group_endpoint(group, letter->rank)) >= PLAIT_PEER_LEFT)
        collective_fail_peer(group, group_endpoint(group, letter->rank));
    else if (status == PLAIT_ERR_PEER)
        collective_fail(group, status, "rank %d has left", group_world_rank(group, letter->rank));
    else if (status != PLAIT_OK)
        collective_fail(group, status, "%s", message);
}

static void post(plait_group *group, struct letter letter, void *data, uint64_t context)
{
    struct series *series = &group->series;
    plait_endpoint *endpoint = group_endpoint(group, letter.rank);
    if (series->letters == NULL)
        series->letters = calloc(1, sizeof *series->letters);
    if (endpoint == NULL || series->letters == NULL) {
        collective_fail(group, PLAIT_ERR_NOMEM, "there was no memory for a message");
        return;
    }
    struct letter *posted = &series->letters->all[series->letters->posted];
    *posted = letter;
    posted->group = group;
    plait_label label = {.context = hash_in(group->id, context), .rank = group->rank};
    const plait_options *options = PLAIT_WITH(.request = &posted->request, .timeout = -1,
                                              .on_complete = on_complete, .context = posted);
    plait_status status = letter.is_receive
                              ? plait_tag_recv(group->world->worker, endpoint, data, letter.bytes,
                                               label, &posted->envelope, options)
                              : plait_tag_send(endpoint, data, letter.bytes, label, options);
    if (status != PLAIT_OK) {
        collective_fail(group, status, "%s", plait_last_error());
        return;
    }
    series->letters->posted++;
    series->letters->pending++;
}

void letter_send(plait_group *group, int to, const void *data, size_t bytes)
{
    post(group, (struct letter){.rank = to, .bytes = bytes}, (void *)data,
         group->series.record.history);
}

void letter_receive(plait_group *group, int from, void *data, size_t bytes)
{
    post(group, (struct letter){.rank = from, .is_receive = true, .bytes = bytes}, data,
         group->series.record.history);
}

/* Notices meet whatever the members have called, so there is nothing to audit. */

void letter_send_notice(plait_group *group, int to, const void *data, size_t bytes)
{
    post(group, (struct letter){.rank = to, .is_audited = true, .bytes = bytes}, (void *)data, 0);
}

void letter_receive_notice(plait_group *group, int from, void *data, size_t bytes)
{
    post(group,
         (struct letter){.rank = from, .is_receive = true, .is_audited = true, .bytes = bytes},
         data, 0);
}

bool letters_settled(const plait_group *group)
{
    return group->series.letters == NULL || group->series.letters->pending == 0;
}

bool letters_recall(plait_group *group)
{
    struct letters *letters = group->series.letters;
    if (letters != NULL && !letters->recalled) {
        letters->recalled = true;
        for (unsigned i = 0; i < letters->posted; i++)
            plait_cancel(letters->all[i].request);
    }
    return letters_settled(group);
}

int letters_awaited(const plait_group *group)
{
    const struct letters *letters = group->series.letters;
    for (unsigned i = 0; letters != NULL && i < letters->posted; i++)
        if (letters->all[i].request != NULL)
            return letters->all[i].rank;
    return -1;
}

void letters_audit(plait_group *group, bool sleeping)
{
    struct letters *letters = group->series.letters;
    if (letters_settled(group) || letters->recalled ||
        (!sleeping && ++letters->stalls < STALLS_BEFORE_AUDIT))
        return;
    for (unsigned i = 0; i < letters->posted; i++) {
        struct letter *letter = &letters->all[i];
        if (letter->request != NULL && !letter->is_audited)
            mail_audit(group, letter->rank);
        letter->is_audited = true;
    }
}

void letters_call_in(plait_group *group, int rank)
{
    struct letters *letters = group->series.letters;
    for (unsigned i = 0; letters != NULL && i < letters->posted; i++) {
        struct letter *letter = &letters->all[i];
        if (letter->request != NULL && letter->rank == rank) {
            letter->is_called_in = true;
            plait_cancel(letter->request);
        }
    }
}

enum step letters_step(struct collective *collective, bool (*round)(struct collective *collective))
{
    const struct series *series = &collective->group->series;
    if (!letters_settled(collective->group))
        return STEP_WAITING;
    bool goes_on = round(collective);
    collective->phase++;
    return goes_on || series->failure.from <= series->record.started ? STEP_MOVED : STEP_DONE;
}
