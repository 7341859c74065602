/* Sends words to the server one at a time, and prints what comes back. */
#include "card.h"
#include "loop.h"
#include "protocol.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct client {
    loop events;
    plait_endpoint *server;
    char **words; /* those still unanswered, ending with NULL */
    char reply[LONGEST_WORD];
    plait_envelope envelope;
} client;

static void ask(client *self);

/* A send that fails takes its reply with it, so on_reply reports both. */
static void on_sent(void *context, plait_status status, const char *message)
{
    (void)context, (void)status, (void)message;
}

static void on_reply(void *context, plait_status status, const char *message)
{
    client *self = context;
    if (status == PLAIT_OK) {
        printf("%.*s\n", (int)self->envelope.bytes, self->reply);
        self->words++;
    } else {
        warnx("%s", message);
    }

    if (status == PLAIT_OK && *self->words)
        ask(self);
    else
        self->events.stopped = true;
}

/* Neither call waits. The first one made also starts to connect. */
static void ask(client *self)
{
    const char *word = *self->words;
    check(plait_tag_recv(self->events.worker, self->server, self->reply, sizeof self->reply,
                         shout_reply, &self->envelope,
                         PLAIT_WITH(.on_complete = on_reply, .context = self, .timeout = 60)));
    check(plait_am_send(self->server, SHOUT_REQUEST, word, strlen(word),
                        PLAIT_WITH(.on_complete = on_sent)));
}

int main(int argc, char **argv)
{
    if (argc < 3)
        errx(2, "usage: %s CARD WORD...", argv[0]);

    card contact = card_read(argv[1]);
    plait_worker_params params = {
        .size = sizeof params,
        .key = &contact.key,
        .on_log = print_log,
    };
    plait_worker *worker;
    check(plait_worker_create(&params, &worker));

    client self = {.events = loop_open(worker), .words = &argv[2]};
    check(plait_endpoint_open(worker, &contact.address, "the server", &self.server));
    ask(&self);
    loop_run(&self.events);

    loop_close(&self.events);
    return *self.words ? EXIT_FAILURE : EXIT_SUCCESS;
}
