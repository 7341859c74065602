/* Each case keeps the rules, and sees the provider do something legal but unkind. */
#include "cases.h"
#include "support/pattern.h"

#include <poll.h>
#include <sys/mman.h>

enum { MANY_TURNS = 200, MESSAGES = 100 };

static uint64_t start_of(const node *self)
{
    return self->info->domain_attr->mr_mode & FI_MR_VIRT_ADDR ? (uintptr_t)self->memory : 0;
}

static void write_to_b(size_t bytes, uint64_t flags)
{
    struct iovec source = {a.memory, bytes};
    struct fi_rma_iov target = {start_of(&b), bytes, fi_mr_key(b.region)};
    struct fi_msg_rma write = {&source, &a.desc, 1, 0, &target, 1, a.contexts, 0};
    POST(fi_writemsg(a.ep, &write, flags));
}

static void read_from_b(uint64_t address, uint64_t key)
{
    POST(fi_read(a.ep, a.memory, 8, a.desc, 0, address, key, a.contexts));
}

static void spin(node *self)
{
    for (int turn = 0; turn < MANY_TURNS; turn++)
        progress(self);
}

static void hides_from_those_who_cannot_cope(void)
{
    struct fi_info *hints = make_hints(), *offer;
    int every_mode = hints->domain_attr->mr_mode, needed = a.info->domain_attr->mr_mode;
    for (int bit = 1; bit <= needed; bit <<= 1) {
        hints->domain_attr->mr_mode = every_mode & ~bit;
        CHECK_EQUAL(fi_getinfo(FI_VERSION(1, 17), NULL, NULL, 0, hints, &offer),
                    needed & bit ? -FI_ENODATA : 0);
    }
    hints->domain_attr->mr_mode = every_mode;
    hints->mode = FI_CONTEXT;
    CHECK_EQUAL(fi_getinfo(FI_VERSION(1, 17), NULL, NULL, 0, hints, &offer), -FI_ENODATA);
}

static void moves_data_by_the_book(void)
{
    size_t bytes = a.info->ep_attr->max_msg_size;
    pattern_fill(a.memory, bytes, 0, 1);
    write_to_b(bytes, FI_DELIVERY_COMPLETE);
    CHECK_EQUAL(await(&a, 1)->err, 0);
    CHECK_PATTERN(b.memory, bytes, 0, 1);

    pattern_fill(b.memory, bytes, 0, 2);
    POST(fi_read(a.ep, a.memory, bytes, a.desc, 0, start_of(&b), fi_mr_key(b.region), a.contexts));
    CHECK(await(&a, 2)->op_context == a.contexts);
    CHECK_PATTERN(a.memory, bytes, 0, 2);

    POST(fi_send(a.ep, a.memory, bytes, a.desc, 0, a.contexts));
    POST(fi_recv(b.ep, b.memory + 1, bytes, b.desc, FI_ADDR_UNSPEC, b.contexts));
    CHECK_EQUAL(await(&b, 1)->len, bytes);
    CHECK_PATTERN(b.memory + 1, bytes, 0, 2);
    close_node(&a);
    close_node(&b);
}

static void expect_refusal(uint64_t address, uint64_t key, const char *rule)
{
    size_t before = a.seen_count;
    read_from_b(address, key);
    CHECK_EQUAL(await(&a, before + 1)->err, FI_EACCES);
    CHECK(strstr(a.last_error, rule));
}

static void fails_bad_remote_accesses(void)
{
    uint64_t start = start_of(&b), key = fi_mr_key(b.region);
    expect_refusal(start ? 0 : (uintptr_t)b.memory, key, start ? "[FI_MR_VIRT_ADDR]" : "[offset]");
    expect_refusal(start + MEMORY_BYTES - 7, key, "outside");
    expect_refusal(start, key + 1000, "[key]");
    expect_refusal(start, fi_mr_key(register_on(&b, b.memory, 8, FI_REMOTE_WRITE)), "[access]");
    fi_close(&b.region->fid);
    expect_refusal(start, key, "[key]");
}

static void fails_an_unknown_initiator(void)
{
    CHECK_EQUAL(fi_av_remove(b.av, &(fi_addr_t){0}, 1, 0), 0);
    expect_refusal(start_of(&b), fi_mr_key(b.region), "[unknown initiator]");
}

static void refuses_holes_and_used_keys(void)
{
    struct fid_mr *region;
    CHECK_EQUAL(fi_mr_reg(a.domain, a.memory, 8, FI_SEND, 0, fi_mr_key(a.region), 0, &region, NULL),
                -FI_ENOKEY);
    munmap(a.memory + MEMORY_BYTES / 2, MEMORY_BYTES / 4);
    CHECK_EQUAL(fi_mr_reg(a.domain, a.memory, MEMORY_BYTES, FI_SEND, 0, 99, 0, &region, NULL),
                -FI_EFAULT);
}

static void shares_a_key_until_the_pages_change(void)
{
    uint64_t key = fi_mr_key(a.region);
    CHECK(fi_mr_key(register_on(&a, a.memory, MEMORY_BYTES, EVERY_ACCESS)) == key);
    CHECK(mmap(a.memory, MEMORY_BYTES, PROT_READ | PROT_WRITE,
               MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == a.memory);
    CHECK(fi_mr_key(register_on(&a, a.memory, MEMORY_BYTES, EVERY_ACCESS)) != key);
}

static void completes_a_write_before_it_is_visible(void)
{
    do { /* again only if this process was held up for longer than the write is hidden */
        a.memory[0]++;
        write_to_b(1, FI_TRANSMIT_COMPLETE);
        await(&a, a.seen_count + 1);
    } while (b.memory[0] == a.memory[0]);
    while (b.memory[0] != a.memory[0])
        progress(&b);
}

static void places_the_last_byte_first(void)
{
    memset(a.memory, 1, 64);
    write_to_b(64, FI_DELIVERY_COMPLETE);
    while (!b.memory[63])
        progress(&b);
    CHECK_EQUAL(b.memory[0], 0);
}

static void needs_progress_at_the_target(void)
{
    read_from_b(start_of(&b), fi_mr_key(b.region));
    spin(&a);
    CHECK_EQUAL(a.seen_count, 0);
    CHECK_EQUAL(await(&a, 1)->err, 0);
}

static void holds_a_send_until_progress(void)
{
    POST(fi_recv(b.ep, b.memory, 8, b.desc, FI_ADDR_UNSPEC, b.contexts));
    POST(fi_inject(a.ep, a.memory, 8, 0));
    spin(&b);
    CHECK_EQUAL(b.seen_count, 0);
    await(&b, 1);
}

static void expect_refusals_only(void)
{
    for (int turn = 0; turn < MANY_TURNS; turn++) {
        progress(&a);
        CHECK_EQUAL(fi_inject(a.ep, a.memory, 8, 0), -FI_EAGAIN);
    }
}

static void refuses_until_the_peer_makes_progress(void)
{
    expect_refusals_only();
    POST(fi_inject(a.ep, a.memory, 8, 0));
}

static void refuses_at_random_until_progress(void)
{
    int sent = 0;
    while (fi_inject(a.ep, a.memory, 8, 0) == 0)
        CHECK(++sent < MANY_TURNS);
    for (int turn = 0; turn < MANY_TURNS; turn++)
        CHECK_EQUAL(fi_inject(a.ep, a.memory, 8, 0), -FI_EAGAIN);
    POST(fi_inject(a.ep, a.memory, 8, 0));
}

static void refuses_when_the_queue_is_full(void)
{
    for (size_t i = 0; i < a.info->rx_attr->size; i++)
        POST(fi_recv(a.ep, a.memory, 8, a.desc, FI_ADDR_UNSPEC, &a.contexts[i]));
    for (int turn = 0; turn < MANY_TURNS; turn++) {
        progress(&a);
        CHECK_EQUAL(fi_recv(a.ep, a.memory, 8, a.desc, FI_ADDR_UNSPEC, b.contexts), -FI_EAGAIN);
    }
}

static void never_ends_what_goes_to_the_dead(void)
{
    read_from_b(start_of(&b), fi_mr_key(b.region));
    close_node(&b);
    fi_cancel(&a.ep->fid, a.contexts);
    spin(&a);
    expect_refusals_only();
    CHECK_EQUAL(a.seen_count, 0);
    close_node(&a);
}

static void fails_what_goes_to_the_dead(void)
{
    read_from_b(start_of(&b), fi_mr_key(b.region));
    close_node(&b);
    CHECK_EQUAL(await(&a, 1)->err, FI_EHOSTUNREACH);
    POST(fi_inject(a.ep, a.memory, 8, 0));
    CHECK(await(&a, 2)->err && !a.seen[1].op_context);
}

static void post_multi_receive(size_t bytes)
{
    struct iovec buffer = {b.memory, bytes};
    struct fi_msg receive = {&buffer, &b.desc, 1, FI_ADDR_UNSPEC, b.contexts, 0};
    POST(fi_recvmsg(b.ep, &receive, FI_MULTI_RECV));
}

static void reorders_and_adds_flags(void)
{
    bool moves_messages = false, moves_completions = false, adds_flags = false;
    for (int number = 0; number < MESSAGES; number++)
        POST(fi_inject(a.ep, &(char){(char)number}, 1, 0));
    post_multi_receive(MEMORY_BYTES);
    await(&b, MESSAGES);
    for (int i = 0; i < MESSAGES; i++) {
        CHECK(memchr(b.memory, i, MESSAGES));
        moves_messages |= b.memory[i] != i;
        moves_completions |= b.seen[i].buf != b.memory + i;
        adds_flags |= b.seen[i].flags != (FI_MSG | FI_RECV);
    }
    CHECK(moves_messages && moves_completions && adds_flags);
}

static void releases_a_buffer_in_both_ways(void)
{
    bool with_message = false, alone = false;
    while (!with_message || !alone) {
        size_t before = b.seen_count;
        post_multi_receive(64);
        POST(fi_inject(a.ep, a.memory, 8, 0));
        if (await(&b, before + 1)->flags & FI_MULTI_RECV)
            with_message = true;
        else
            alone = await(&b, before + 2)->flags == FI_MULTI_RECV;
    }
}

static void truncates_what_does_not_fit(void)
{
    post_multi_receive(100);
    POST(fi_send(a.ep, a.memory, 101, a.desc, 0, a.contexts));
    CHECK(await(&b, 1)->err == FI_ETRUNC && b.seen->olen == 1);
}

static void wakes_only_after_trywait(void)
{
    struct pollfd source = {.events = POLLIN};
    struct fid *queue = &b.cq->fid;
    CHECK_EQUAL(fi_control(queue, FI_GETWAIT, &source.fd), 0);
    POST(fi_inject(a.ep, a.memory, 8, 0));
    CHECK_EQUAL(poll(&source, 1, 0), 0);
    spin(&b);
    while (fi_trywait(b.fabric, &queue, 1) != 0)
        progress(&b);
    CHECK_EQUAL(poll(&source, 1, 0), 0);
    POST(fi_inject(a.ep, a.memory, 8, 0));
    CHECK_EQUAL(poll(&source, 1, 0), 1);
}

const strict_case liberties[] = {
    SHOWS(hides_from_those_who_cannot_cope, "verbs"),
    SHOWS(hides_from_those_who_cannot_cope, "cxi"),
    SHOWS(moves_data_by_the_book, "verbs"),
    SHOWS(moves_data_by_the_book, "efa"),
    SHOWS(moves_data_by_the_book, "cxi"),
    SHOWS(moves_data_by_the_book, "direct"),
    SHOWS(fails_bad_remote_accesses, "verbs"),
    SHOWS(fails_bad_remote_accesses, "cxi"),
    SHOWS(fails_an_unknown_initiator, "direct"),
    SHOWS(refuses_holes_and_used_keys, "cxi"),
    SHOWS(shares_a_key_until_the_pages_change, "efa"),
    SHOWS(completes_a_write_before_it_is_visible, "verbs"),
    SHOWS(places_the_last_byte_first, "cxi"),
    SHOWS(needs_progress_at_the_target, "cxi"),
    SHOWS(holds_a_send_until_progress, "efa"),
    SHOWS(refuses_until_the_peer_makes_progress, "verbs"),
    SHOWS(refuses_at_random_until_progress, "cxi"),
    SHOWS(refuses_when_the_queue_is_full, "cxi"),
    SHOWS(never_ends_what_goes_to_the_dead, "verbs"),
    SHOWS(fails_what_goes_to_the_dead, "efa"),
    SHOWS(reorders_and_adds_flags, "verbs"),
    SHOWS(releases_a_buffer_in_both_ways, "verbs"),
    SHOWS(truncates_what_does_not_fit, "verbs"),
    SHOWS(wakes_only_after_trywait, "cxi"),
    {0},
};
