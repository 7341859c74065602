/* One-sided access: a worker exposes memory as a *window*, and its peers read and write it.
 *
 * A peer's first access takes a lease, for which the owner must make progress. Later ones need the
 * owner only where the transport cannot do without it. Accesses that are in flight together take
 * effect in any order, and so do the bytes of one. */
#ifndef PLAIT_WINDOW_H
#define PLAIT_WINDOW_H

#include <plait/worker.h>

PLAIT_BEGIN_DECLS

/* Plain bytes, to be passed on by any means. It holds a secret: whoever has it has the access. */
typedef struct plait_window {
    uint64_t bytes; /* the length of the memory */
    uint64_t opaque[3];
} plait_window;

enum { PLAIT_READ = 1, PLAIT_WRITE = 2 };

/* The memory may be of any kind and alignment, but must itself allow the `access`. It must stay
 * until a drop has given PLAIT_OK, or the worker is destroyed. Windows may overlap. */
PLAIT_API plait_status plait_window_expose(plait_worker *worker, void *memory, size_t bytes,
                                           unsigned access, plait_window *window);

/* An access completes with PLAIT_ERR_STALE if the window is not a live one of that owner's, else
 * PLAIT_ERR_DENIED if it lacks the right, else PLAIT_ERR_RANGE if it does not fit. These touch
 * nothing, nor does one that is withdrawn; a timeout or a cancel is too late once it has begun. */
PLAIT_API plait_status plait_window_read(plait_endpoint *owner, const plait_window *window,
                                         size_t offset, void *data, size_t bytes,
                                         const plait_options *options);
/* Completes once the data is visible at the owner. */
PLAIT_API plait_status plait_window_write(plait_endpoint *owner, const plait_window *window,
                                          size_t offset, const void *data, size_t bytes,
                                          const plait_options *options);

/* Ends one of this worker's windows. It waits until each peer with a lease has finished the
 * accesses that it had started, or has gone; so those peers must make progress. Only PLAIT_OK means
 * that none can touch the memory. After a timeout or a cancel, drop it again to go on waiting. */
PLAIT_API plait_status plait_window_drop(plait_worker *worker, const plait_window *window,
                                         const plait_options *options);

PLAIT_END_DECLS

#endif
