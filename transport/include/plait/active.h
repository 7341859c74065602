/* Active messages: arrival runs a handler, with no receive. Those from one sender run in the order
 * sent. */
#ifndef PLAIT_ACTIVE_H
#define PLAIT_ACTIVE_H

#include <plait/worker.h>

PLAIT_BEGIN_DECLS

enum {
    PLAIT_AM_IDS = 64,
    /* The receiver holds a message whole, so bulk data belongs in tagged messages. */
    PLAIT_AM_MAX_BYTES = 8 << 20
};

/* `data` is 8-byte aligned and valid until the return. */
typedef void plait_am_handler(void *context, plait_endpoint *from, const void *data, size_t bytes);

/* Messages that arrive before their handler is set are kept, and run during the next progress. A
 * peer with more than 2 * PLAIT_AM_MAX_BYTES of them is cut off. */
PLAIT_API plait_status plait_am_register(plait_worker *worker, unsigned id,
                                         plait_am_handler *handler, void *context);

/* Complete once `data` can be reused. */
PLAIT_API plait_status plait_am_send(plait_endpoint *to, unsigned id, const void *data,
                                     size_t bytes, const plait_options *options);

PLAIT_END_DECLS

#endif
