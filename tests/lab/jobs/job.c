/* One rank of a job in a lab. It takes the steps that its arguments name, and says so.
 *
 *     job STEP[:BYTES]...
 */
#include "support/pattern.h"

#include <plait/plait.h>

#include <netinet/in.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>

struct job {
    plait_world *world;
    plait_group *all;
    int rank, size;
    size_t bytes; /* the step's argument */
    int tag;      /* of the last exchange, and the iteration of its data */
};

/* Messages */

/* Every rank sends to the one that is `distance` further on. */
static void exchange(struct job *job, int distance, void *out, void *in, size_t bytes)
{
    int to = (job->rank + distance) % job->size;
    int from = (job->rank + job->size - distance) % job->size;
    int tag = ++job->tag;
    plait_request *send;
    plait_envelope envelope;
    pattern_fill(out, bytes, job->rank, (uint64_t)tag);
    CHECK_OK(plait_send(job->all, out, bytes, to, tag, PLAIT_WITH(.request = &send)));
    CHECK_OK(plait_recv(job->all, in, bytes, from, tag, &envelope, NULL));
    CHECK_OK(plait_wait(send));
    CHECK_EQUAL(envelope.bytes, bytes);
    CHECK_PATTERN(in, bytes, from, (uint64_t)tag);
}

/* Between all pairs: each power of two and the odd size above it, from and to both kinds of memory.
 * The sizes take turns at the distances, since a job's time goes with their product. */
static void messages(struct job *job)
{
    void *shared;
    char *private = malloc(job->bytes + 1);
    CHECK(private != NULL);
    CHECK_OK(plait_alloc(job->world, job->bytes + 1, &shared));
    for (int distance = 1; distance < job->size; distance++) {
        exchange(job, distance, private, shared, 0);
        exchange(job, distance, private, shared, job->bytes);
    }
    int turn = 0;
    for (size_t bytes = 1; bytes <= job->bytes; bytes *= 2) {
        exchange(job, 1 + turn++ % (job->size - 1), private, shared, bytes);
        exchange(job, 1 + turn++ % (job->size - 1), shared, private, bytes + 1);
    }
    CHECK_OK(plait_free(job->world, shared));
    free(private);
}

static void *map_at(void *address, size_t bytes)
{
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | (address != NULL ? MAP_FIXED_NOREPLACE : 0);
    void *memory = mmap(address, bytes, PROT_READ | PROT_WRITE, flags, -1, 0);
    CHECK(memory != MAP_FAILED);
    return memory;
}

/* A registration that outlived its pages would move the old ones. The place is far from where the
 * kernel puts mappings, so that no other thread's takes it in between. */
static void remap(struct job *job)
{
    char *const place = (char *)(UINT64_C(1) << 44);
    for (int round = 0; round < 4; round++) {
        char *memory = map_at(place, 2 * job->bytes);
        exchange(job, 1, memory, memory + job->bytes, job->bytes);
        exchange(job, 1, memory + job->bytes, memory, job->bytes);
        CHECK_EQUAL(munmap(memory, 2 * job->bytes), 0);
    }
}

/* What the job has come to use */

/* "path h1 h2 ofi tcp;ofi_rxm no-rdma net0=net0:4096", with the bytes transferred on each lane. */
static void print_path(const struct job *job, int peer)
{
    plait_path path = {.size = sizeof path};
    CHECK_OK(plait_group_path(job->all, peer, &path));
    printf("path %s %s %s", plait_group_host(job->all, job->rank), plait_group_host(job->all, peer),
           path.transport);
    if (path.lane_count > 0)
        printf(" %s %s", path.provider, path.is_rdma ? "rdma" : "no-rdma");
    for (const plait_lane *lane = path.lanes; lane < path.lanes + path.lane_count; lane++)
        printf(" %s=%s:%llu", lane->device, lane->peer_device,
               (unsigned long long)lane->transferred);
    printf("\n");
}

static void paths(struct job *job)
{
    for (int peer = 0; peer < job->size; peer++)
        if (peer != job->rank)
            print_path(job, peer);
}

/* "listener 7000" for each IP socket of this process that listens, whoever opened it. */
static void listeners(struct job *job)
{
    (void)job;
    for (int fd = 0; fd < FD_SETSIZE; fd++) {
        int listens = 0;
        struct sockaddr_in6 address = {0}; /* IPv4 has its family and port in the same places */
        getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &listens, &(socklen_t){sizeof listens});
        getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof address});
        if (listens && (address.sin6_family == AF_INET || address.sin6_family == AF_INET6))
            printf("listener %d\n", ntohs(address.sin6_port));
    }
}

/* Failure */

/* The last rank dies while the others wait for it in every way, and they go on without it. */
static void death(struct job *job)
{
    int victim = job->size - 1;
    plait_group *survivors;
    CHECK_OK(plait_group_split(job->all, job->rank == victim, 0, &survivors, NULL));
    if (job->rank == victim) {
        for (int rank = 0; rank < victim; rank++)
            CHECK_OK(plait_recv(job->all, NULL, 0, rank, 0, NULL, NULL));
        raise(SIGKILL);
    }
    void *unwanted = calloc(1, job->bytes);
    plait_request *waits[3];
    CHECK_OK(plait_send(job->all, unwanted, job->bytes, victim, 1,
                        PLAIT_WITH(.request = &waits[0], .flags = PLAIT_SYNCHRONOUS)));
    CHECK_OK(plait_recv(job->all, NULL, 0, victim, 1, NULL, PLAIT_WITH(.request = &waits[1])));
    CHECK_OK(plait_barrier(job->all, PLAIT_WITH(.request = &waits[2])));
    CHECK_OK(plait_send(job->all, NULL, 0, victim, 0, NULL));
    char name[32];
    snprintf(name, sizeof name, "rank %d", victim);
    for (int i = 0; i < 3; i++)
        CHECK_ERROR(plait_wait(waits[i]), PLAIT_ERR_PEER, name);
    free(unwanted);
    job->all = survivors;
    job->size = victim;
}

static const struct {
    const char *name;
    void (*take)(struct job *job);
} steps[] = {{"messages", messages},
             {"remap", remap},
             {"paths", paths},
             {"listeners", listeners},
             {"death", death}};

static void take_step(struct job *job, char *text)
{
    const char *name = strsep(&text, ":");
    CHECK_OK(plait_parse_size(text != NULL ? text : "0", &job->bytes));
    for (size_t i = 0; i < sizeof steps / sizeof *steps; i++) {
        if (strcmp(name, steps[i].name) == 0) {
            steps[i].take(job);
            return;
        }
    }
    FAIL("there is no step %s", name);
}

int main(int argc, char **argv)
{
    setlinebuf(stdout); /* so that ranks' lines do not mix */
    struct job job = {0};
    CHECK_OK(plait_init(NULL, &job.world));
    job.all = plait_world_group(job.world);
    job.rank = plait_rank(job.all);
    job.size = plait_size(job.all);
    CHECK(job.size > 1);
    for (int i = 1; i < argc; i++)
        take_step(&job, argv[i]);
    /* No rank may leave while another asks for its path. */
    CHECK_OK(plait_barrier(job.all, NULL));
    CHECK_OK(plait_finalize(job.world, NULL));
    printf("rank %d finished\n", job.rank);
    return 0;
}
