/* Each case breaks one rule, in a way that the TCP providers would forgive. */
#include "cases.h"

#include <pthread.h>
#include <sys/mman.h>

static void send_some(size_t bytes, void *descriptor, void *context)
{
    POST(fi_send(a.ep, a.memory, bytes, descriptor, 0, context));
}

static void remap(node *self)
{
    CHECK(mmap(self->memory, MEMORY_BYTES, PROT_READ | PROT_WRITE,
               MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == self->memory);
}

static void no_descriptor(void)
{
    send_some(8, NULL, a.contexts);
}

static void closed_descriptor(void)
{
    fi_close(&a.region->fid);
    send_some(8, a.desc, a.contexts);
}

static void buffer_outside_its_region(void)
{
    send_some(9, fi_mr_desc(register_on(&a, a.memory, 8, FI_SEND)), a.contexts);
}

static void wrong_access(void)
{
    send_some(8, fi_mr_desc(register_on(&a, a.memory, 8, EVERY_ACCESS & ~FI_SEND)), a.contexts);
}

static void region_not_enabled(void)
{
    struct fid_mr *region;
    CHECK_EQUAL(fi_mr_reg(a.domain, a.memory, 8, FI_SEND, 0, 99, 0, &region, NULL), 0);
    send_some(8, fi_mr_desc(region), a.contexts);
}

static void wide_key(void)
{
    struct fid_mr *region;
    fi_mr_reg(a.domain, a.memory, 8, FI_SEND, 0, 1ULL << 32, 0, &region, NULL);
}

static void remapped_source(void)
{
    remap(&a);
    send_some(8, a.desc, a.contexts);
}

static void remapped_and_registered_anew(void)
{
    remap(&a);
    register_on(&a, a.memory, MEMORY_BYTES, EVERY_ACCESS);
    send_some(8, a.desc, a.contexts);
}

static void remapped_target(void)
{
    remap(&b);
    POST(fi_read(a.ep, a.memory, 8, a.desc, 0, 0, fi_mr_key(b.region), a.contexts));
    await(&a, 1);
}

static void region_closed_under_a_receive(void)
{
    POST(fi_recv(a.ep, a.memory, 8, a.desc, FI_ADDR_UNSPEC, a.contexts));
    fi_close(&a.region->fid);
}

static void no_context(void)
{
    send_some(8, a.desc, NULL);
}

static void small_context(void)
{
    send_some(8, a.desc, a.contexts);
    a.contexts->internal[4] = NULL; /* what would follow a struct fi_context */
    await(&a, 1);
}

static void context_used_twice(void)
{
    POST(fi_recv(a.ep, a.memory + 8, 8, a.desc, FI_ADDR_UNSPEC, a.contexts));
    send_some(8, a.desc, a.contexts);
    close_node(&a);
}

static void source_changed_early(void)
{
    send_some(8, a.desc, a.contexts);
    a.memory[7]++;
    await(&a, 1);
}

static void long_inject(void)
{
    POST(fi_inject(a.ep, a.memory, a.info->tx_attr->inject_size + 1, 0));
}

static void long_message(void)
{
    send_some(a.info->ep_attr->max_msg_size + 1, a.desc, a.contexts);
}

static void long_read(void)
{
    POST(fi_read(a.ep, a.memory, a.info->ep_attr->max_msg_size + 1, a.desc, 0, 0, 0, a.contexts));
}

static void too_many_pieces(void)
{
    struct iovec pieces[] = {{a.memory, 8}, {a.memory, 8}};
    POST(fi_sendv(a.ep, pieces, (void *[]){a.desc, a.desc}, 2, 0, a.contexts));
}

static void capability_not_asked_for(void)
{
    struct fi_info *hints = make_hints();
    hints->caps = FI_MSG;
    open_node(&a, hints, 0);
    POST(fi_read(a.ep, a.memory, 8, a.desc, 0, 0, 0, a.contexts));
}

static void small_queue(void)
{
    open_node(&a, make_hints(), 2);
    CHECK_EQUAL(fi_av_insert(a.av, b.name, 1, NULL, 0, NULL), 1);
    for (size_t i = 0; i < 64; i++)
        send_some(8, a.desc, &a.contexts[i]);
}

static void unknown_peer(void)
{
    POST(fi_inject(a.ep, a.memory, 8, 1));
}

static void address_inserted_twice(void)
{
    fi_av_insert(a.av, b.name, 1, NULL, 0, NULL);
}

static void address_removed_under_a_read(void)
{
    POST(fi_read(a.ep, a.memory, 8, a.desc, 0, 0, 0, a.contexts));
    fi_av_remove(a.av, &(fi_addr_t){0}, 1, 0);
}

static void endpoint_closed_before_its_region(void)
{
    fi_close(&a.ep->fid);
}

static void queue_closed_before_its_endpoint(void)
{
    fi_close(&a.cq->fid);
}

static void least_size_set_late(void)
{
    fi_setopt(&a.ep->fid, FI_OPT_ENDPOINT, FI_OPT_MIN_MULTI_RECV, &(size_t){8}, sizeof(size_t));
}

static void error_entry_not_cleared(void)
{
    POST(fi_recv(a.ep, a.memory, 8, a.desc, FI_ADDR_UNSPEC, a.contexts));
    fi_cancel(&a.ep->fid, a.contexts);
    fi_cq_readerr(a.cq, &(struct fi_cq_err_entry){.err_data_size = 8}, 0);
}

static void wait_without_a_descriptor(void)
{
    fi_trywait(a.fabric, (struct fid *[]){&a.cq->fid}, 1);
}

/* It touches nothing in the domain but what tells of the other thread. */
static void *enter_for_ever(void *unused)
{
    while (fi_av_insert(a.av, NULL, 0, NULL, 0, NULL) == 0) {
    }
    return unused;
}

static void two_threads(void)
{
    pthread_t thread;
    CHECK_EQUAL(pthread_create(&thread, NULL, enter_for_ever, NULL), 0);
    enter_for_ever(NULL);
}

const strict_case violations[] = {
    BREAKS(no_descriptor, "verbs", "FI_MR_LOCAL"),
    BREAKS(closed_descriptor, "verbs", "descriptor"),
    BREAKS(buffer_outside_its_region, "efa", "descriptor"),
    BREAKS(wrong_access, "verbs", "access"),
    BREAKS(region_not_enabled, "cxi", "FI_MR_ENDPOINT"),
    BREAKS(wide_key, "cxi", "mr_key_size"),
    BREAKS(remapped_source, "verbs", "pinned pages"),
    BREAKS(remapped_and_registered_anew, "verbs", "pinned pages"),
    BREAKS(remapped_target, "cxi", "pinned pages"),
    BREAKS(region_closed_under_a_receive, "verbs", "region in use"),
    BREAKS(no_context, "verbs", "FI_CONTEXT2"),
    BREAKS(small_context, "verbs", "FI_CONTEXT2"),
    BREAKS(context_used_twice, "efa", "FI_CONTEXT2"),
    BREAKS(source_changed_early, "verbs", "source buffer"),
    BREAKS(long_inject, "verbs", "inject_size"),
    BREAKS(long_message, "direct", "max_msg_size"),
    BREAKS(long_read, "cxi", "max_msg_size"),
    BREAKS(too_many_pieces, "direct", "iov_limit"),
    BREAKS(capability_not_asked_for, "verbs", "capabilities"),
    BREAKS(small_queue, "verbs", "CQ overrun"),
    BREAKS(unknown_peer, "verbs", "address vector"),
    BREAKS(address_inserted_twice, "verbs", "duplicate address"),
    BREAKS(address_removed_under_a_read, "verbs", "address in use"),
    BREAKS(endpoint_closed_before_its_region, "cxi", "close order"),
    BREAKS(queue_closed_before_its_endpoint, "verbs", "close order"),
    BREAKS(least_size_set_late, "verbs", "FI_OPT_MIN_MULTI_RECV"),
    BREAKS(error_entry_not_cleared, "verbs", "err_data_size"),
    BREAKS(wait_without_a_descriptor, "direct", "fi_trywait"),
    BREAKS(two_threads, "verbs", "FI_THREAD_DOMAIN"),
    {0},
};
