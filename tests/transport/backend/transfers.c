/* Cases about registered memory, reads and writes. */
#include "checker.h"
#include "support/pattern.h"

#include <sys/mman.h>

enum kind { MAPPED, HEAP, STACK, STATIC, READ_ONLY, FILE_BACKED, KINDS };
enum { SMALL = 20000, SKEW = 3 };

static const char *const kind_names[] = {"mapped", "heap",      "stack",
                                         "static", "read-only", "file-backed"};

static struct buffer exposed;
static enum kind exposed_kind;

void need_transfers(void)
{
    if (self.info.registration == PLAIT_RAIL_NO_TRANSFERS)
        skip("the rail has no transfers");
}

static unsigned char *map(void *place, size_t bytes, int fd)
{
    int flags = (fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED) | (place ? MAP_FIXED : 0);
    void *pages = mmap(place, bytes, PROT_READ | PROT_WRITE, flags, fd, 0);
    REQUIRE(pages != MAP_FAILED, "cannot map %zu bytes", bytes);
    return pages;
}

static unsigned char *allocate(enum kind kind, size_t bytes)
{
    static unsigned char in_image[SMALL + SKEW];
    if (kind == STACK || kind == STATIC)
        return (kind == STACK ? self.stack : in_image) + SKEW;
    if (kind == HEAP)
        return malloc(bytes);
    if (kind != FILE_BACKED)
        return map(NULL, bytes, -1);
    char path[4096];
    const char *folder = getenv("TMPDIR");
    snprintf(path, sizeof path, "%s/check-backend.XXXXXX", folder ? folder : "/tmp");
    int fd = mkstemp(path);
    REQUIRE(fd >= 0 && unlink(path) == 0 && ftruncate(fd, (off_t)bytes) == 0, "cannot make %s",
            path);
    unsigned char *pages = map(NULL, bytes, fd);
    close(fd);
    return pages;
}

static void enrol(struct buffer *buffer, unsigned uses)
{
    plait_rail_range range = {
        .size = sizeof range, .base = buffer->base, .bytes = buffer->bytes, .uses = uses};
    buffer->window = (struct window){.address = (uintptr_t)buffer->base};
    buffer->memory = self.backend->register_memory(self.rail, &range, &buffer->window.key);
    REQUIRE(buffer->window.key.bytes <= PLAIT_RAIL_KEY_BYTES, "a key is too long");
}

/* `memory` is NULL if the rail refuses it, as it may for all but plain pages. */
static struct buffer make(enum kind kind, size_t bytes, unsigned seed, unsigned uses)
{
    struct buffer buffer = {.base = allocate(kind, bytes), .bytes = bytes};
    pattern_fill(buffer.base, bytes, 0, seed);
    if (kind == READ_ONLY)
        mprotect(buffer.base, bytes, PROT_READ);
    enrol(&buffer, uses | PLAIT_RAIL_SOURCE | (kind == READ_ONLY ? 0 : PLAIT_RAIL_DESTINATION));
    if (buffer.memory)
        return buffer;
    const char *why = self.backend->last_failure(self.rail);
    REQUIRE(kind != MAPPED, "cannot register %zu bytes: %s", bytes, why);
    fprintf(stderr, "    note: plait will copy %s memory: %s\n", kind_names[kind], why);
    return buffer;
}

static void unmake(struct buffer *buffer, enum kind kind)
{
    if (buffer->memory)
        self.backend->deregister_memory(self.rail, buffer->memory);
    if (kind == HEAP)
        free(buffer->base);
    else if (buffer->base && kind != STACK && kind != STATIC)
        munmap(buffer->base, buffer->bytes);
    *buffer = (struct buffer){0};
}

struct buffer buffer_new(size_t bytes, unsigned seed)
{
    return make(MAPPED, bytes, seed, 0);
}

void buffer_free(struct buffer *buffer)
{
    unmake(buffer, MAPPED);
}

void hide_exposed(void)
{
    unmake(&exposed, exposed_kind);
}

static void job_expose(struct job *job)
{
    hide_exposed();
    exposed_kind = (enum kind)job->kind;
    exposed = make(exposed_kind, job->bytes, job->seed, PLAIT_RAIL_REMOTE);
    job->window = exposed.window;
    job->flag = exposed.memory != NULL;
}

struct window partner_expose(const struct partner *partner, size_t bytes, unsigned seed)
{
    return partner_ask(partner, (struct job){.run = job_expose, .bytes = bytes, .seed = seed})
        .window;
}

/* The range holds the pattern of `seed`, and all else that of `around`. */
static void check_bytes(const struct buffer *buffer, size_t offset, size_t bytes, unsigned seed,
                        unsigned around)
{
    if (bytes == buffer->bytes && pattern_mismatch(buffer->base, bytes, 0, seed) == bytes)
        return;
    for (size_t at = 0; at < buffer->bytes; at++)
        REQUIRE(buffer->base[at] == pattern_byte(0, at, at - offset < bytes ? seed : around),
                "byte %zu is wrong after a transfer of %zu bytes at %zu", at, bytes, offset);
}

static void job_check(struct job *job)
{
    check_bytes(&exposed, job->count, job->bytes, job->seed, (unsigned)job->kind);
}

plait_rail_result transfer_try(int to, bool writes, const struct buffer *local,
                               const struct window *remote, size_t offset, size_t bytes,
                               struct outcome *outcome)
{
    plait_rail_key key = remote->key;
    plait_rail_transfer transfer = {.size = sizeof transfer,
                                    .writes = writes,
                                    .local = local->base + offset,
                                    .bytes = bytes,
                                    .memory = local->memory,
                                    .address = remote->address + offset,
                                    .key = key.data,
                                    .key_bytes = key.bytes,
                                    .token = outcome};
    plait_rail_result result = self.backend->transfer(self.links[to].peer, &transfer);
    REQUIRE(result != PLAIT_RAIL_FAILED || self.links[to].may_fail, "cannot transfer: %s",
            self.backend->last_failure(self.rail));
    /* They are valid only during the call. */
    explicit_bzero(&key, sizeof key);
    explicit_bzero(&transfer, sizeof transfer);
    return result;
}

void transfer_await(const struct outcome *outcome)
{
    while (!outcome->has_ended)
        side_step(-1, -1);
}

static bool transfer(int to, bool writes, const struct buffer *local, const struct window *remote,
                     size_t offset, size_t bytes)
{
    for (size_t piece; bytes > 0; offset += piece, bytes -= piece) {
        struct outcome outcome = {0};
        piece = bytes < self.info.transfer_bytes ? bytes : self.info.transfer_bytes;
        while (transfer_try(to, writes, local, remote, offset, piece, &outcome) == PLAIT_RAIL_BUSY)
            side_step(-1, 1);
        transfer_await(&outcome);
        if (outcome.has_failed)
            return false;
    }
    return true;
}

/* Our buffer holds the pattern of `seed`, and theirs that of `seed + 1`. */
static void transfer_and_check(const struct partner *partner, bool writes,
                               const struct buffer *local, const struct window *remote,
                               size_t offset, size_t bytes, unsigned seed)
{
    REQUIRE(transfer(partner->id, writes, local, remote, offset, bytes),
            "a %s of %zu bytes failed; --verbose says why", writes ? "write" : "read", bytes);
    if (!writes) {
        check_bytes(local, offset, bytes, seed + 1, seed);
        return;
    }
    struct job check = {
        .run = job_check, .count = offset, .bytes = bytes, .seed = seed, .kind = (int)seed + 1};
    partner_ask(partner, check);
}

static void trade(const struct partner *partner, enum kind kind, size_t size, size_t offset,
                  size_t bytes)
{
    static unsigned seed;
    for (int writes = 0; writes <= 1; writes++, seed += 2) {
        enum kind ours = kind == READ_ONLY && !writes ? MAPPED : kind;
        enum kind theirs = kind == READ_ONLY && writes ? MAPPED : kind;
        struct buffer local = make(ours, size, seed, 0);
        struct job remote = partner_ask(
            partner,
            (struct job){.run = job_expose, .kind = theirs, .bytes = size, .seed = seed + 1});
        if (local.memory && remote.flag)
            transfer_and_check(partner, writes, &local, &remote.window, offset, bytes, seed);
        unmake(&local, ours);
    }
}

void partner_trade(const struct partner *partner, size_t bytes)
{
    if (self.info.registration != PLAIT_RAIL_NO_TRANSFERS)
        trade(partner, MAPPED, bytes, 0, bytes);
}

static struct partner start_with_transfers(void)
{
    struct partner partner = partner_fork(1);
    partner_meet(&partner);
    need_transfers();
    return partner;
}

void case_offsets(void)
{
    static const size_t offsets[] = {0, 1, 4095}, lengths[] = {1, 7, 64, 4097, 12000};
    struct partner partner = start_with_transfers();
    for (size_t i = 0; i < COUNT_OF(offsets); i++)
        for (size_t j = 0; j < COUNT_OF(lengths); j++)
            trade(&partner, MAPPED, SMALL, offsets[i], lengths[j]);
    trade(&partner, MAPPED, SMALL, SMALL - 1, 1);
    partner_trade(&partner, (self.is_thorough ? 100 : 3) * (size_t)MIB + 5);
    partner_dismiss(&partner);
}

void case_memory_kinds(void)
{
    unsigned char stack[SMALL + SKEW];
    self.stack = stack; /* a partner never returns from here, so it has one too */
    struct partner partner = start_with_transfers();
    for (enum kind kind = HEAP; kind < KINDS; kind++)
        trade(&partner, kind, SMALL, 0, SMALL);
    partner_dismiss(&partner);
    self.stack = NULL;
}

/* Nothing can take the address in between, as it could after munmap. */
static void remap(struct buffer *buffer, unsigned seed, unsigned uses)
{
    self.backend->deregister_memory(self.rail, buffer->memory);
    REQUIRE(map(buffer->base, buffer->bytes, -1) == buffer->base, "cannot map the same address");
    pattern_fill(buffer->base, buffer->bytes, 0, seed);
    enrol(buffer, uses | PLAIT_RAIL_SOURCE | PLAIT_RAIL_DESTINATION);
    REQUIRE(buffer->memory, "cannot register again: %s", self.backend->last_failure(self.rail));
}

static void job_remap(struct job *job)
{
    remap(&exposed, job->seed, PLAIT_RAIL_REMOTE);
    job->window = exposed.window;
}

void case_remap(void)
{
    struct partner partner = start_with_transfers();
    struct buffer local = buffer_new(MIB / 4, 0);
    partner_expose(&partner, local.bytes, 1);
    for (unsigned seed = 2; seed < 14; seed += 2) {
        struct job remote = partner_ask(&partner, (struct job){.run = job_remap, .seed = seed + 1});
        remap(&local, seed, 0);
        transfer_and_check(&partner, seed % 4, &local, &remote.window, 0, local.bytes, seed);
    }
    buffer_free(&local);
    partner_dismiss(&partner);
}

enum { PIECES = 600, PIECE_BYTES = 1000 };

static struct {
    struct buffer local;
    struct window remote;
    struct outcome outcomes[PIECES];
    size_t started, ended;
} crowd;

static void start_pieces(struct outcome *ended)
{
    REQUIRE(!ended || !ended->has_failed, "a read failed; --verbose says why");
    crowd.ended += ended != NULL;
    for (; crowd.started < PIECES; crowd.started++) {
        struct outcome *outcome = &crowd.outcomes[crowd.started];
        outcome->then = start_pieces;
        if (crowd.started - crowd.ended == PIECES / 2 ||
            transfer_try(1, false, &crowd.local, &crowd.remote, crowd.started * PIECE_BYTES,
                         PIECE_BYTES, outcome) != PLAIT_RAIL_OK)
            break;
    }
}

void case_many_transfers(void)
{
    struct partner partner = start_with_transfers();
    crowd.local = buffer_new((size_t)PIECES * PIECE_BYTES, 0);
    crowd.remote = partner_expose(&partner, crowd.local.bytes, 1);
    while (crowd.ended < PIECES) {
        start_pieces(NULL);
        side_step(-1, 1);
    }
    check_bytes(&crowd.local, 0, crowd.local.bytes, 1, 1);
    buffer_free(&crowd.local);
    partner_dismiss(&partner);
}

static void job_hide(struct job *job)
{
    (void)job;
    hide_exposed();
}

void case_stale_key(void)
{
    if (!self.checks_keys)
        skip("the contract does not ask for it; see --checks-keys");
    struct partner partner = start_with_transfers();
    struct buffer local = buffer_new(SMALL, 0);
    for (int writes = 0; writes <= 1; writes++) {
        struct window remote = partner_expose(&partner, SMALL, 1);
        partner_ask(&partner, (struct job){.run = job_hide});
        REQUIRE(!transfer(partner.id, writes, &local, &remote, 0, SMALL), "a stale key worked");
        partner_trade(&partner, SMALL);
        partner_exchange(&partner, 1, 8);
    }
    buffer_free(&local);
    partner_dismiss(&partner);
}
