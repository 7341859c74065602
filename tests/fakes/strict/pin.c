/* Notices that a page has been unmapped, even if another now has its address.
 *
 * A lock on a page ends with its mapping, and msync tells whether a page is locked. That needs no
 * hook and no privilege. The calls go straight to the kernel, since sanitizers ignore mlock. */
#include "strict.h"

#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Locks do not nest, so all regions that start or end in a page share its pin. */
struct pin {
    struct list node;
    uintptr_t page;
    unsigned users;
    atomic_bool is_stale;
};

static struct list pins = {&pins, &pins};
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static uintptr_t page_of(const void *byte)
{
    return (uintptr_t)byte & -(uintptr_t)getpagesize();
}

bool is_mapped(const void *base, size_t bytes)
{
    return syscall(SYS_msync, page_of(base), (uintptr_t)base + bytes - page_of(base), MS_ASYNC) ==
           0;
}

bool pin_holds(const struct pin *pin)
{
    return !pin || (!pin->is_stale && syscall(SYS_msync, pin->page, 1UL, MS_INVALIDATE) < 0 &&
                    errno == EBUSY);
}

static struct pin *find(uintptr_t page)
{
    list_for_each (node, &pins) {
        struct pin *pin = OWNER(node, pin, node);
        if (pin->page == page && pin_holds(pin))
            return pin;
        if (pin->page == page) /* the new page's lock must not pass for this one's */
            pin->is_stale = true;
    }
    return NULL;
}

/* NULL, which always holds, once the limit on locked memory is reached. */
struct pin *pin_take(const void *byte)
{
    pthread_mutex_lock(&lock);
    struct pin *pin = find(page_of(byte));
    if (!pin && syscall(SYS_mlock, page_of(byte), 1UL) == 0) {
        pin = zeroed(sizeof *pin);
        pin->page = page_of(byte);
        list_append(&pins, &pin->node);
    }
    if (pin)
        pin->users++;
    pthread_mutex_unlock(&lock);
    return pin;
}

void pin_release(struct pin *pin)
{
    pthread_mutex_lock(&lock);
    if (pin && --pin->users == 0) {
        if (pin_holds(pin))
            syscall(SYS_munlock, pin->page, 1UL);
        list_remove(&pin->node);
        free(pin);
    }
    pthread_mutex_unlock(&lock);
}
