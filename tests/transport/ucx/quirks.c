/* Usage: quirks MODULE tcp|rdma */
#include "transport/ucx/quirks.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

const plait_backend *backend;
bool uses_rdma;

static void received(void *context, const void *header, size_t header_bytes, const void *payload,
                     size_t payload_bytes)
{
    (void)header, (void)header_bytes, (void)payload, (void)payload_bytes;
    struct side *side = context;
    side->packets++;
    if (side->on_packet != NULL)
        side->on_packet(side);
}

static void transferred(void *token, const char *failure)
{
    struct side *side = token;
    side->transfers++;
    side->failed_transfers += failure != NULL;
}

static void failed(void *side, const char *reason)
{
    (void)reason;
    ((struct side *)side)->failures++;
}

static void log_line(void *side, plait_log_level level, const char *line)
{
    (void)side, (void)line;
    assert_true(level >= PLAIT_LOG_INFO);
}

void side_prepare(struct side *side)
{
    *side = (struct side){
        .events = {sizeof side->events, received, transferred, failed, log_line, side},
        .params = {.size = sizeof side->params,
                   .events = &side->events,
                   .needs_rdma = uses_rdma,
                   .interface = "lo",
                   .local = (struct sockaddr *)&side->local},
        .local = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)},
    };
}

bool side_try_open(struct side *side)
{
    side->info = (plait_rail_info){.size = sizeof side->info};
    side->rail = backend->open(&side->params, &side->info, side->reason);
    return side->rail != NULL;
}

void side_open(struct side *side)
{
    side_prepare(side);
    if (!side_try_open(side))
        fail_msg("%s", side->reason);
}

void side_connect(struct side *side, const struct side *other)
{
    side->peer = backend->connect(side->rail, other->info.address, other->info.address_bytes, side);
    if (side->peer == NULL)
        fail_msg("%s", backend->last_failure(side->rail));
}

void side_disconnect(struct side *side)
{
    backend->disconnect(side->peer);
    side->peer = NULL;
}

void side_close(struct side *side)
{
    if (side->peer != NULL)
        side_disconnect(side);
    backend->close(side->rail);
}

void step(struct side *a, struct side *b)
{
    unsigned count = a != NULL ? backend->progress(a->rail) : 0;
    count += b != NULL ? backend->progress(b->rail) : 0;
    if (count == 0)
        usleep(200);
}

static void deliver(struct side *from, struct side *to)
{
    static const char header[PLAIT_RAIL_HEADER_BYTES];
    unsigned before = to->packets, failures = from->failures;
    plait_rail_result result;
    RUN_UNTIL(from, to, (result = backend->send(from->peer, header, NULL, 0)) != PLAIT_RAIL_BUSY);
    if (result != PLAIT_RAIL_OK)
        fail_msg("%s", backend->last_failure(from->rail));
    RUN_UNTIL(from, to, to->packets > before || from->failures > failures);
    assert_int_equal(from->failures, failures);
}

void meet(struct side *a, struct side *b)
{
    side_connect(a, b);
    side_connect(b, a);
    deliver(a, b);
    deliver(b, a);
}

static const struct CMUnitTest over_tcp[] = {
    cmocka_unit_test(a_full_range_of_ports_is_refused),
    cmocka_unit_test(another_address_cannot_be_advertised),
    cmocka_unit_test(a_missing_device_is_named),
    cmocka_unit_test(ucx_variables_do_not_move_a_tcp_rail),
    cmocka_unit_test(ucx_thread_takes_no_signal),
    cmocka_unit_test(a_damaged_address_is_refused),
    cmocka_unit_test(a_damaged_key_fails_the_transfer),
    cmocka_unit_test(a_connection_that_one_side_made_spoils_no_other),
    cmocka_unit_test(deregistering_stops_a_transfer_midway),
    cmocka_unit_test(a_disconnected_peer_reaches_no_memory),
    cmocka_unit_test(a_write_that_lost_notes_to_a_reconnection_fails),
    cmocka_unit_test(a_forked_child_exits_quietly),
    cmocka_unit_test(rails_outlive_any_churn),
};

static const struct CMUnitTest over_rdma[] = {
    cmocka_unit_test(ucx_variables_narrow_an_rdma_rail),
    cmocka_unit_test(an_uncached_registration_is_costly),
    cmocka_unit_test(a_damaged_key_fails_the_transfer),
    cmocka_unit_test(a_connection_that_one_side_made_spoils_no_other),
    cmocka_unit_test(a_forked_child_exits_quietly),
};

int main(int count, char **arguments)
{
    void *module = count == 3 ? dlopen(arguments[1], RTLD_NOW) : NULL;
    if (module == NULL) {
        fprintf(stderr, "%s\n", count == 3 ? dlerror() : "Usage: quirks MODULE tcp|rdma");
        return 2;
    }
    const plait_backend *(*entry)(void) = dlsym(module, "plait_backend_entry");
    backend = entry();
    uses_rdma = strcmp(arguments[2], "rdma") == 0;
    return uses_rdma ? cmocka_run_group_tests(over_rdma, NULL, NULL)
                     : cmocka_run_group_tests(over_tcp, NULL, NULL);
}
