/* Linked into the benchmark, this damages what plait delivers, in the way that FAULT names. */
#include "library.h"

#include <stdlib.h>
#include <string.h>

enum { CHUNK = 4096 };

struct library *(*const library_open_mpi)(void) = NULL;

struct library *__real_library_open_plait(plait_world *world);
struct library *__wrap_library_open_plait(plait_world *world);

static struct library sound;
static const struct workload *current;
static unsigned char *destination;
static unsigned runs;

static bool fault_is(const char *name)
{
    const char *fault = getenv("FAULT");

    return fault && strcmp(fault, name) == 0;
}

static void prepare(struct library *library, const struct workload *workload,
                    struct buffers buffers)
{
    sound.prepare(library, workload, buffers);
    current = workload;
    destination = buffers.dst;
    runs = 0;
}

static void run(struct library *library, unsigned iterations)
{
    bool last_rank = current->rank == current->ranks - 1;

    /* The first result is right, and then stays. */
    if (runs++ > 0 && fault_is("stale"))
        return;
    sound.run(library, iterations);
    if (fault_is("one-bit") && last_rank && runs == 7)
        destination[current->row.bytes - 1] ^= 1;
    if (fault_is("misplaced"))
        memcpy(destination + CHUNK, destination, CHUNK);
}

struct library *__wrap_library_open_plait(plait_world *world)
{
    struct library *library = __real_library_open_plait(world);

    sound = *library;
    library->prepare = prepare;
    library->run = run;
    return library;
}
