#include "core/lock.h"

#include <linux/membarrier.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

/* ThreadSanitizer cannot see the ordering that membarrier gives. */
#if defined(__SANITIZE_THREAD__)
#define WITHOUT_BIAS
#elif defined(__has_feature)
#if __has_feature(thread_sanitizer)
#define WITHOUT_BIAS
#endif
#endif

static bool can_bias(void)
{
#ifdef WITHOUT_BIAS
    return false;
#else
    return syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0) == 0;
#endif
}

void lock_init(struct lock *lock)
{
    *lock = (struct lock){.bias = can_bias() ? this_thread() : 0};
    pthread_mutex_init(&lock->mutex, NULL);
}

void lock_destroy(struct lock *lock)
{
    pthread_mutex_destroy(&lock->mutex);
}

static void revoke_bias(struct lock *lock)
{
    atomic_store_explicit(&lock->bias, 0, memory_order_relaxed);
    syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0);
    while (atomic_load_explicit(&lock->owner_inside, memory_order_acquire))
        sched_yield();
}

/* Returns the bias that it had to revoke, if any. */
static uintptr_t take_mutex(struct lock *lock)
{
    atomic_fetch_add_explicit(&lock->contenders, 1, memory_order_relaxed);
    pthread_mutex_lock(&lock->mutex);
    uintptr_t bias = atomic_load_explicit(&lock->bias, memory_order_relaxed);
    /* The owner comes this way when it meets a borrower, and need not fence itself out. */
    if (bias == this_thread())
        bias = 0;
    if (bias != 0)
        revoke_bias(lock);
    atomic_fetch_sub_explicit(&lock->contenders, 1, memory_order_relaxed);
    atomic_store_explicit(&lock->holder, this_thread(), memory_order_relaxed);
    lock->by_mutex = true;
    return bias;
}

void lock_enter_by_mutex(struct lock *lock)
{
    take_mutex(lock);
}

void lock_borrow(struct lock *lock)
{
    lock->borrowed_bias = take_mutex(lock);
}

void lock_leave_by_mutex(struct lock *lock)
{
    uintptr_t bias = lock->borrowed_bias;
    lock->borrowed_bias = 0;
    lock->by_mutex = false;
    if (bias != 0)
        atomic_store_explicit(&lock->bias, bias, memory_order_release);
    pthread_mutex_unlock(&lock->mutex);
}
