/* Shouts back every word that a client sends, until it is interrupted. */
#include "card.h"
#include "loop.h"
#include "protocol.h"

#include <ctype.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Whatever the status, plait has finished with the reply. */
static void on_replied(void *reply, plait_status status, const char *message)
{
    if (status != PLAIT_OK)
        warnx("a reply was lost: %s", message);
    free(reply);
}

/* `word` lasts only until the return, and a callback cannot wait, so the reply gets memory of its
 * own and a callback to release it. */
static void on_request(void *context, plait_endpoint *client, const void *word, size_t length)
{
    (void)context;
    char *reply = malloc(length + 1);
    if (!reply)
        err(EXIT_FAILURE, "cannot reply");
    for (size_t i = 0; i < length; i++)
        reply[i] = (char)toupper(((const unsigned char *)word)[i]);
    reply[length] = '!';

    plait_status status = plait_tag_send(client, reply, length + 1, shout_reply,
                                         PLAIT_WITH(.on_complete = on_replied, .context = reply));
    if (status != PLAIT_OK)
        on_replied(reply, status, plait_last_error());
}

static void on_client_gone(void *context, plait_endpoint *client)
{
    (void)context;
    puts(plait_endpoint_state(client) == PLAIT_PEER_LEFT ? "a client left" : "a client was lost");
    fflush(stdout);
    check(plait_endpoint_close(client));
}

int main(int argc, char **argv)
{
    if (argc != 2)
        errx(2, "usage: %s CARD", argv[0]);

    card contact;
    check(plait_key_generate(&contact.key));
    plait_worker_params params = {
        .size = sizeof params,
        .key = &contact.key,
        .on_log = print_log,
        .on_peer_gone = on_client_gone,
    };
    plait_worker *worker;
    check(plait_worker_create(&params, &worker));
    check(plait_am_register(worker, SHOUT_REQUEST, on_request, NULL));
    loop events = loop_open(worker);

    contact.address = *plait_worker_address(worker);
    card_write(argv[1], &contact);
    loop_run(&events);
    unlink(argv[1]);

    loop_close(&events);
    return EXIT_SUCCESS;
}
