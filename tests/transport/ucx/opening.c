/* Cases about what a rail is made of, and why it is refused. */
#include "transport/ucx/quirks.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void assert_mentions(const char *text, const char *words)
{
    if (strstr(text, words) == NULL)
        fail_msg("\"%s\" does not mention \"%s\"", text, words);
}

static void assert_refused(struct side *side, const char *words)
{
    assert_false(side_try_open(side));
    assert_mentions(side->reason, words);
}

static void assert_opens(struct side *side, const char *detail)
{
    if (!side_try_open(side))
        fail_msg("%s", side->reason);
    assert_mentions(side->info.detail, detail);
    side_close(side);
}

/* -1 if the port is taken. Port 0 becomes the one that the kernel chose. */
static int occupy(struct sockaddr_in address, uint16_t *port)
{
    socklen_t length = sizeof address;
    address.sin_port = htons(*port);
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    assert_true(fd >= 0);
    if (bind(fd, (struct sockaddr *)&address, length) != 0) {
        close(fd);
        return -1;
    }
    assert_int_equal(getsockname(fd, (struct sockaddr *)&address, &length), 0);
    *port = ntohs(address.sin_port);
    return fd;
}

/* UCX itself would try the ports for ever. */
void a_full_range_of_ports_is_refused(void **state)
{
    (void)state;
    struct side side;
    side_prepare(&side);
    int first = -1, last = -1;
    while (last < 0) {
        if (first >= 0)
            close(first);
        side.params.first_port = 0;
        first = occupy(side.local, &side.params.first_port);
        side.params.last_port = side.params.first_port + 1;
        last = occupy(side.local, &side.params.last_port);
    }
    assert_refused(&side, "widen `ports`");
    close(first);
    close(last);
}

void another_address_cannot_be_advertised(void **state)
{
    (void)state;
    struct side side;
    side_prepare(&side);
    struct sockaddr_in advertised = side.local;
    side.params.advertised = (struct sockaddr *)&advertised;
    assert_opens(&side, "tcp/lo");
    advertised.sin_addr.s_addr = htonl(INADDR_LOOPBACK + 1);
    assert_refused(&side, "unset `advertise`");
}

void a_missing_device_is_named(void **state)
{
    (void)state;
    struct side side;
    side_prepare(&side);
    side.params.interface = "nowhere0";
    assert_refused(&side, "no interface nowhere0");
    side.params.needs_rdma = true;
    side.params.device = "nothing_0";
    assert_refused(&side, "no RDMA device nothing_0");
}

void ucx_variables_do_not_move_a_tcp_rail(void **state)
{
    (void)state;
    struct side side;
    side_prepare(&side);
    side.params.provider = "verbs";
    setenv("UCX_TLS", "self,sm", 1);
    setenv("UCX_NET_DEVICES", "nowhere0", 1);
    assert_opens(&side, "lanes tcp/lo;");
    assert_string_equal(getenv("UCX_TLS"), "self,sm");
    unsetenv("UCX_TLS");
    unsetenv("UCX_NET_DEVICES");
}

void ucx_variables_narrow_an_rdma_rail(void **state)
{
    (void)state;
    struct side side;
    side_prepare(&side);
    setenv("UCX_NET_DEVICES", "lo", 1);
    assert_refused(&side, "UCX_NET_DEVICES=lo");
    unsetenv("UCX_NET_DEVICES");

    setenv("UCX_TLS", "rc_verbs", 1);
    assert_opens(&side, "lanes rc_verbs/");
    setenv("UCX_TLS", "ud", 1);
    assert_refused(&side, "only ud_verbs/");
    setenv("UCX_TLS", "tcp", 1);
    assert_refused(&side, "UCX_TLS=tcp");
    side.params.device = "rxe0";
    assert_opens(&side, "lanes rc_verbs/rxe0");
    unsetenv("UCX_TLS");
}

/* Up to UCX 1.14 there are two caches. */
void an_uncached_registration_is_costly(void **state)
{
    (void)state;
    struct side side;
    setenv("UCX_RCACHE_ENABLE", "n", 1);
    setenv("UCX_IB_REG_METHODS", "direct", 1);
    side_open(&side);
    unsetenv("UCX_RCACHE_ENABLE");
    unsetenv("UCX_IB_REG_METHODS");
    assert_int_equal(side.info.registration, PLAIT_RAIL_COSTLY);
    side_close(&side);
}

/* A thread that let the signal through would end the process. */
void ucx_thread_takes_no_signal(void **state)
{
    (void)state;
    struct side side;
    side_open(&side);
    sigset_t wanted, before;
    sigemptyset(&wanted);
    sigaddset(&wanted, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &wanted, &before);
    assert_false(sigismember(&before, SIGUSR1));
    kill(getpid(), SIGUSR1);
    usleep(20000);
    assert_int_equal(sigwaitinfo(&wanted, NULL), SIGUSR1);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    side_close(&side);
}
