/* Tests a module against the contract in backend.h, with no worker in between.
 *
 * Each case is a process with a rail. It forks *partners*, which have a rail each and run the jobs
 * that it sends them. Every wait sleeps as `arm` allows, so a lost wake-up ends at the time limit.
 */
#ifndef TESTS_TRANSPORT_BACKEND_CHECKER_H
#define TESTS_TRANSPORT_BACKEND_CHECKER_H

#include <plait/backend.h>

#include <sys/types.h>

#define REQUIRE(condition, ...) ((condition) ? (void)0 : fail(__VA_ARGS__))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

enum { SUBJECT = 0, MOST_SIDES = 4, MOST_PACKETS = 1 << 22, MIB = 1 << 20 };

struct address {
    size_t bytes;
    unsigned char data[PLAIT_RAIL_ADDRESS_BYTES];
};

/* What one side knows of another. */
struct link {
    plait_rail_peer *peer;
    struct address address;
    bool may_fail;
    uint32_t sent, received;
    unsigned char seen[MOST_PACKETS / 8];
};

/* This process's rail. */
extern struct side {
    const plait_backend *backend;
    plait_rail_params params;
    bool checks_keys, is_thorough, is_verbose;

    int id;
    plait_rail *rail;
    plait_rail_info info;
    struct link links[MOST_SIDES];
    void (*on_packet)(int from, size_t payload_bytes);
    bool expects_garbage;
    unsigned warnings;
    unsigned char *stack; /* room on it, for the case that needs some */
} self;

struct outcome {
    bool has_ended, has_failed;
    void (*then)(struct outcome *outcome);
};

/* Registered memory, as a peer needs to know it. */
struct window {
    uint64_t address;
    plait_rail_key key;
};

/* A job's arguments and results. */
struct job {
    void (*run)(struct job *job);
    size_t count, bytes;
    int kind;
    unsigned seed;
    bool flag;
    struct address address;
    struct window window;
};

struct partner {
    int id, socket;
    pid_t pid;
};

/* main.c */
__attribute__((noreturn, format(printf, 1, 2))) void fail(const char *format, ...);
__attribute__((noreturn, format(printf, 1, 2))) void skip(const char *format, ...);

/* side.c */
bool side_try_open(char reason[PLAIT_RAIL_REASON_BYTES]);
void side_open(void);
void side_close(void);
void side_connect(int id, const struct address *address);
void side_disconnect(int id);
unsigned side_progress(void);
/* Makes progress, or else sleeps until the rail or `fd` has work. True if `fd` has. */
bool side_step(int fd, int most_ms);
void side_run_for(int ms);
plait_rail_result side_try_send(int to, size_t payload_bytes);
void side_send(int to, size_t payload_bytes);
void side_await_packets(int from, size_t total);
uint64_t now_ms(void);

/* partner.c. Fork every partner before opening a rail, which need not survive a fork. */
struct partner partner_fork(int id);
/* Opens the rails that are not open yet, and connects them. */
void partner_meet(const struct partner *partner);
void partner_tell(const struct partner *partner, struct job job);
struct job partner_await(const struct partner *partner);
struct job partner_ask(const struct partner *partner, struct job job);
/* Sends `count` packets each way, and sees them arrive. */
void partner_exchange(const struct partner *partner, size_t count, size_t payload_bytes);
void partner_freeze(const struct partner *partner);
void partner_thaw(const struct partner *partner);
void partner_kill(const struct partner *partner);
void partner_dismiss(const struct partner *partner);
void job_send(struct job *job);
void job_await_packets(struct job *job);

/* transfers.c */
struct buffer {
    unsigned char *base;
    size_t bytes;
    plait_rail_memory *memory;
    struct window window;
};

void need_transfers(void);
struct buffer buffer_new(size_t bytes, unsigned seed);
void buffer_free(struct buffer *buffer);
/* The partner's one exposed buffer, filled from `seed`. */
struct window partner_expose(const struct partner *partner, size_t bytes, unsigned seed);
plait_rail_result transfer_try(int to, bool writes, const struct buffer *local,
                               const struct window *remote, size_t offset, size_t bytes,
                               struct outcome *outcome);
void transfer_await(const struct outcome *outcome);
/* Reads a new buffer of the partner's, and writes another, checking the bytes. */
void partner_trade(const struct partner *partner, size_t bytes);
void hide_exposed(void);

/* sockets.c */
/* A TCP port that the partner's rail listens on. It skips the case if there is none. */
uint16_t partner_need_port(const struct partner *partner);

void case_description(void), case_sizes(void), case_flood(void), case_busy(void);
void case_late_partner(void), case_sleep(void), case_replies(void);
void case_offsets(void), case_memory_kinds(void), case_remap(void), case_many_transfers(void);
void case_stale_key(void);
void case_frozen(void), case_killed(void), case_never_reached(void), case_reconnect(void);
void case_half_read(void), case_successor(void);
void case_ports(void), case_advertised(void), case_garbage(void), case_redial(void);

#endif
