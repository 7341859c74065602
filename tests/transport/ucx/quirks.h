/* What is peculiar to the UCX module, and so not in the checker of backends. The rails of a case
 * are all in this process, so one is frozen for as long as the case does not make it progress. */
#ifndef TESTS_TRANSPORT_UCX_QUIRKS_H
#define TESTS_TRANSPORT_UCX_QUIRKS_H

#include "support/unit.h"

#include <plait/backend.h>

#include <netinet/in.h>

/* Makes both sides progress until the condition holds. The test's time limit ends a hang. */
#define RUN_UNTIL(a, b, condition)                                                                 \
    while (!(condition))                                                                           \
    step(a, b)

struct side {
    plait_rail_events events;
    plait_rail_params params;
    struct sockaddr_in local;
    plait_rail_info info;
    char reason[PLAIT_RAIL_REASON_BYTES];
    plait_rail *rail;
    plait_rail_peer *peer;
    void (*on_packet)(struct side *side);
    unsigned packets, failures, transfers, failed_transfers;
};

extern const plait_backend *backend;
extern bool uses_rdma;

/* Fills in `params`, which the case may change before it opens the rail. */
void side_prepare(struct side *side);
bool side_try_open(struct side *side);
void side_open(struct side *side);
void side_connect(struct side *side, const struct side *other);
void side_disconnect(struct side *side);
void side_close(struct side *side);
/* Either may be NULL. */
void step(struct side *a, struct side *b);
/* Connects two open rails, and sees a packet go each way. */
void meet(struct side *a, struct side *b);

/* churn.c */
void rails_outlive_any_churn(void **state);

/* opening.c */
void a_full_range_of_ports_is_refused(void **state);
void another_address_cannot_be_advertised(void **state);
void a_missing_device_is_named(void **state);
void ucx_variables_do_not_move_a_tcp_rail(void **state);
void ucx_variables_narrow_an_rdma_rail(void **state);
void an_uncached_registration_is_costly(void **state);
void ucx_thread_takes_no_signal(void **state);

/* peers.c */
void a_damaged_address_is_refused(void **state);
void a_damaged_key_fails_the_transfer(void **state);
void a_connection_that_one_side_made_spoils_no_other(void **state);
void deregistering_stops_a_transfer_midway(void **state);
void a_disconnected_peer_reaches_no_memory(void **state);
void a_write_that_lost_notes_to_a_reconnection_fails(void **state);
void a_forked_child_exits_quietly(void **state);

#endif
