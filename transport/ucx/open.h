/* The steps of opening a rail. Each that fails leaves its reason in the rail. */
#ifndef PLAIT_UCX_OPEN_H
#define PLAIT_UCX_OPEN_H

#include "ucx/rail.h"

enum {
    /* A message that fits in a segment of UCX's is sent in one call and received in place. With its
     * headers, this one just fits in four of the kernel's buffers. Longer ones were no faster. */
    TCP_PAYLOAD_BYTES = 256 * 1024 - 512,
    TCP_SEGMENT_BYTES = TCP_PAYLOAD_BYTES + 256,
    RDMA_PAYLOAD_BYTES = 8 * 1024 - 128,
    LANES_BYTES = 200
};

struct rdma_port {
    char device[64]; /* "mlx5_0" */
    unsigned number;
    double gigabits;
    bool is_ethernet;
    bool is_soft_roce;
};

/* device.c */

/* The fastest active port: of `device` if it is not NULL, else of those in UCX_NET_DEVICES. */
bool device_choose(plait_rail *rail, const char *device, struct rdma_port *best);

/* config.c */

/* `port` may be 0, for any. */
ucs_status_t context_for_tcp(plait_rail *rail, int family, uint16_t port);
/* `transports` is a value for UCX_TLS. */
ucs_status_t context_for_rdma(plait_rail *rail, const struct rdma_port *port,
                              const char *transports);

/* lanes.c */

/* What an endpoint of this worker is made of: "rc_verbs/rxe0:1". */
ucs_status_t lanes_describe(plait_rail *rail, const ucp_address_t *own, char lanes[LANES_BYTES]);
bool lanes_have_rdma(const char *lanes);

#endif
