/* The worker's lock: a mutex that its creator's thread takes without an atomic instruction.
 *
 * This is Dekker's protocol with all the cost on one side. The owner stores `owner_inside` and then
 * loads `is_biased`, with no fence between. Any other thread clears `is_biased` and calls
 * membarrier, which runs that fence on the owner's behalf, and then waits for `owner_inside` to
 * clear. The background thread restores the bias when it leaves; a second application thread ends
 * it for good. */
#ifndef PLAIT_CORE_LOCK_H
#define PLAIT_CORE_LOCK_H

#include "base/compiler.h"
#include "config.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

struct lock {
    uintptr_t owner;
    _Atomic uintptr_t holder; /* of the mutex */
    _Atomic bool is_biased;
    _Atomic bool owner_inside;
    bool by_mutex;
    unsigned nesting;
    _Atomic unsigned contenders;
    bool is_borrowed;
    pthread_mutex_t mutex;
};

void lock_init(struct lock *lock);
void lock_destroy(struct lock *lock);
void lock_enter_slowly(struct lock *lock);
void lock_leave_by_mutex(struct lock *lock);
/* Like lock_enter, but leaves the owner its bias. */
void lock_borrow(struct lock *lock);

static ALWAYS_INLINE uintptr_t this_thread(void)
{
#ifdef HAVE_THREAD_POINTER
    return (uintptr_t)__builtin_thread_pointer();
#else
    return (uintptr_t)pthread_self();
#endif
}

/* Succeeds only for the owner, outside any callback, while nobody else wants in. */
static ALWAYS_INLINE bool lock_try_as_owner(struct lock *lock)
{
    uintptr_t self = this_thread();
    if (unlikely(lock->owner != self ||
                 atomic_load_explicit(&lock->owner_inside, memory_order_relaxed)))
        return false;
    atomic_store_explicit(&lock->owner_inside, true, memory_order_relaxed);
    atomic_signal_fence(memory_order_seq_cst); /* pairs with the membarrier in revoke_bias */
    /* Acquire pairs with the release in lock_leave_by_mutex. */
    if (likely(atomic_load_explicit(&lock->is_biased, memory_order_acquire)))
        return true;
    atomic_store_explicit(&lock->owner_inside, false, memory_order_release);
    return false;
}

static ALWAYS_INLINE void lock_leave_as_owner(struct lock *lock)
{
    /* Pairs with the acquire in revoke_bias. */
    atomic_store_explicit(&lock->owner_inside, false, memory_order_release);
}

static ALWAYS_INLINE void lock_enter(struct lock *lock)
{
    if (unlikely(!lock_try_as_owner(lock)))
        lock_enter_slowly(lock);
}

static ALWAYS_INLINE void lock_leave(struct lock *lock)
{
    if (unlikely(lock->nesting > 0))
        lock->nesting--;
    else if (unlikely(lock->by_mutex))
        lock_leave_by_mutex(lock);
    else
        lock_leave_as_owner(lock);
}

/* A thread that spins inside the lock must step out when this says so. */
static inline bool lock_is_wanted(const struct lock *lock)
{
    return atomic_load_explicit(&lock->contenders, memory_order_relaxed) > 0;
}

#endif
