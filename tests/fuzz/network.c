#include "network.h"
#include "module.h"

#include <stdio.h>

const plait_key network_key = {{1}};

struct net *network_take_net(struct network *network)
{
    return (struct net *)network->sides[take_byte(network->input) % 2].worker->network;
}

struct net_link *network_take_link(struct network *network, const struct net *net)
{
    unsigned index = take_byte(network->input) % 4;
    return index < net->link_capacity ? net->links[index] : NULL;
}

void network_distrust(struct network *network)
{
    network->sides[0].checks_data = network->sides[1].checks_data = false;
}

static void open_peers(struct network *network)
{
    for (unsigned i = 0; i < 2; i++) {
        struct application *side = &network->sides[i];
        const plait_address *other = plait_worker_address(network->sides[!i].worker);
        REQUIRE(plait_endpoint_open(side->worker, other, NULL, &side->peers[0]) == PLAIT_OK);
        side->peers[1] = side->peers[0];
    }
}

static void start_side(struct network *network, unsigned number, unsigned form)
{
    char settings[128];
    snprintf(settings, sizeof settings, "transport=/module ports=%u interface=%s %s", 1 + number,
             form & 1 ? "a,b" : "a", form & 2 ? "eager_limit=16" : "");
    struct application *side = &network->sides[number];
    application_start(side, network->input, settings);
    side->checks_data = true;
    side->targets = network->sides[!number].exposures;
    REQUIRE(plait_worker_set_key(side->worker, &network_key) == PLAIT_OK);
}

/* Lines are polled once in a millisecond. */
static void take_turns(struct network *network, unsigned turns)
{
    for (unsigned turn = 0; turn < 2 * turns; turn++) {
        application_wait(MILLISECOND);
        plait_worker_progress(network->sides[turn % 2].worker);
    }
}

static void connect_sides(struct network *network)
{
    enum { TURNS_OF_A_HANDSHAKE = 4 };
    plait_worker_hold(network->sides[0].worker);
    plait_endpoint_connect(network->sides[0].peers[0]);
    plait_worker_release(network->sides[0].worker);
    take_turns(network, TURNS_OF_A_HANDSHAKE);
    for (unsigned i = 0; i < 2; i++)
        REQUIRE(plait_endpoint_state(network->sides[i].peers[0]) == PLAIT_PEER_CONNECTED);
}

static void act(struct network *network, void (*meddle)(struct network *))
{
    enum { TAKE_TURNS = 8, CHANGE_MOOD = 10, FAIL_OR_REOPEN, MEDDLE };
    unsigned choice = take_byte(network->input), kind = choice / 16, low = choice % 16;
    if (kind < TAKE_TURNS)
        application_act(&network->sides[choice / 64], choice % 64);
    else if (kind < CHANGE_MOOD)
        take_turns(network, 1 + low % 8);
    else if (kind == CHANGE_MOOD)
        module.mood = take_byte(network->input);
    else if (kind == FAIL_OR_REOPEN && low < MODULE_RAILS)
        module.rails[low].fails_a_peer = true;
    else if (kind == FAIL_OR_REOPEN)
        open_peers(network);
    else
        meddle(network);
}

void network_run(struct input *input, bool starts_connected, void (*meddle)(struct network *))
{
    static const plait_rail_registration registrations[] = {
        PLAIT_RAIL_CHEAP, PLAIT_RAIL_CHEAP, PLAIT_RAIL_COSTLY, PLAIT_RAIL_NO_TRANSFERS};
    unsigned form = take_byte(input);
    module = (struct module){
        .input = input, .registration = registrations[form / 16 % 4], .is_rdma = form & 64};
    struct network network = {.input = input};
    start_side(&network, 0, form % 4);
    start_side(&network, 1, form / 4 % 4);
    open_peers(&network);
    if (starts_connected)
        connect_sides(&network);
    while (input->left > 0)
        act(&network, meddle);
    take_turns(&network, 2);
    application_end(&network.sides[0]);
    application_end(&network.sides[1]);
}
