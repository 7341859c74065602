/* Peers, the addresses behind them, and how often one that does not answer is tried. */
#include "ofi/ofi.h"

#include <search.h>
#include <stdio.h>
#include <stdlib.h>

#define TIME_TO_NOTICE (25 * MILLISECOND)
#define LONGEST_PAUSE (100 * MILLISECOND)
#define FORGOTTEN_AFTER (1000 * MILLISECOND)
#define SUSPICIOUS_SILENCE (60000 * MILLISECOND)

static int compare_names(const void *left, const void *right)
{
    const struct destination *a = left, *b = right;
    if (a->name_bytes != b->name_bytes)
        return a->name_bytes < b->name_bytes ? -1 : 1;
    return memcmp(a->name, b->name, a->name_bytes);
}

static struct destination *add_destination(plait_rail *rail, const void *name, size_t bytes)
{
    /* The extra byte ends a name that is a string. */
    struct destination *destination = calloc(1, sizeof *destination + bytes + 1);
    int result = -FI_ENOMEM;
    if (destination) {
        destination->name = memcpy(destination + 1, name, bytes);
        destination->name_bytes = bytes;
        result = fi_av_insert(rail->main.av, destination->name, 1, &destination->in_main, 0, NULL);
    }
    if (result == 1 && tsearch(destination, &rail->destinations, compare_names))
        return destination;
    free(destination);
    rail_fail(rail, "take a peer's address", result < 0 ? result : -FI_EADDRNOTAVAIL);
    return NULL;
}

static struct destination *find_destination(plait_rail *rail, const void *name, size_t bytes)
{
    if (bytes != rail->name_bytes && rail->provider.info->addr_format != FI_ADDR_STR) {
        snprintf(rail->failure, sizeof rail->failure,
                 "the peer's address has %zu bytes, and ours %zu; both sides need the same "
                 "provider and version of IP",
                 bytes, rail->name_bytes);
        return NULL;
    }
    struct destination wanted = {.name = name, .name_bytes = bytes};
    struct destination **found = tfind(&wanted, &rail->destinations, compare_names);
    return found ? *found : add_destination(rail, name, bytes);
}

/* A new process may have the address, while the provider still has a connection to the old one. */
static void outwait_predecessor(plait_rail_peer *peer)
{
    plait_rail *rail = peer->rail;
    struct transfers *transfers = &rail->transfers;
    bool was_target =
        transfers->initiator.ep && peer->destination->generation == transfers->generation;
    if (!rail_has_trait(rail, TRAIT_SLOW_TO_NOTICE)) {
        if (was_target)
            progress_peek(transfers->initiator.cq);
        return;
    }
    uint64_t now = rail_now();
    peer->send_backoff = (struct backoff){.since = now, .until = now + TIME_TO_NOTICE};
    if (was_target)
        transfers_renew(rail);
}

plait_rail_peer *peer_connect(plait_rail *rail, const void *address, size_t address_bytes,
                              void *token)
{
    struct destination *destination = find_destination(rail, address, address_bytes);
    if (destination == NULL)
        return NULL;
    plait_rail_peer *peer = malloc(sizeof *peer);
    if (peer == NULL) {
        rail_fail(rail, "add a peer", -FI_ENOMEM);
        return NULL;
    }
    *peer = (plait_rail_peer){.rail = rail,
                              .address = destination->in_main,
                              .has_failed = rail->is_broken,
                              .destination = destination,
                              .token = token};
    list_append(&rail->peers, &peer->node);
    rail->peer_count++;
    if (destination->was_connected)
        outwait_predecessor(peer);
    destination->was_connected = true;
    packets_add_receives(rail); /* those that it has will do otherwise */
    return peer;
}

void peer_release(plait_rail_peer *peer)
{
    if (!peer->is_disconnected || peer->sends > 0 || peer->transfers > 0)
        return;
    /* A frozen peer counts until its sends end, since it may hold a receive too. */
    peer->rail->peer_count--;
    list_remove(&peer->node);
    free(peer);
}

void peer_disconnect(plait_rail_peer *peer)
{
    peer->is_disconnected = true;
    transfers_abandon(peer);
    peer_release(peer);
}

void peer_fail(plait_rail_peer *peer, const char *reason)
{
    if (peer->has_failed || peer->is_disconnected)
        return;
    peer->has_failed = true;
    peer->rail->events->failed(peer->token, reason);
}

/* Only a warning: a peer that is computing and one behind a firewall look the same from here. */
static COLD void report_silence(plait_rail_peer *peer)
{
    plait_rail *rail = peer->rail;
    char name[128] = "";
    fi_av_straddr(rail->main.av, peer->destination->name, name, &(size_t){sizeof name - 1});
    rail_log(rail, PLAIT_LOG_WARN,
             "%s has accepted nothing over %s for a minute; unless that process is busy, see that "
             "the address can be reached from here",
             name, rail->provider.name);
    peer->was_reported = true;
}

/* A pause is an eighth of the wait so far, so it delays a peer that does answer by no more. */
void peer_back_off(plait_rail_peer *peer, struct backoff *backoff)
{
    uint64_t now = rail_now();
    /* Time in which nobody tried says nothing about the peer. */
    if (backoff->since == 0 || now > backoff->until + FORGOTTEN_AFTER)
        backoff->since = now;
    uint64_t waited = now - backoff->since;
    backoff->until = now + (waited / 8 < LONGEST_PAUSE ? waited / 8 : LONGEST_PAUSE);
    if (waited > SUSPICIOUS_SILENCE && !peer->was_reported)
        report_silence(peer);
}

/* What is left are peers whose sends never ended. */
void peers_free(plait_rail *rail)
{
    list_for_each (node, &rail->peers)
        free(container_of(node, plait_rail_peer, node));
    tdestroy(rail->destinations, free);
}
