/* plait and MPI in one process: `with_mpi STEPS`, a letter for each step.
 *   M, m   MPI_Init, MPI_Finalize
 *   P, p   plait_init, plait_finalize
 *   W      plait_init_with, over MPI_Allgather
 * After each step, whatever is running must work, and both must agree on the ranks. */
#include "runtime/world/meet.h"

#include <mpi.h>

struct process {
    plait_world *world;
    bool mpi_runs;
    int rank, size; /* as first seen; the size is 0 before then */
};

static int allgather(void *context, const void *mine, void *all, size_t bytes)
{
    (void)context;
    return MPI_Allgather(mine, (int)bytes, MPI_BYTE, all, (int)bytes, MPI_BYTE, MPI_COMM_WORLD);
}

static void take_step(struct process *process, char step)
{
    plait_bootstrap over_mpi = {sizeof over_mpi, process->rank, process->size, allgather, NULL};
    switch (step) {
    case 'M':
    case 'm':
        process->mpi_runs = step == 'M';
        CHECK_EQUAL(process->mpi_runs ? MPI_Init(NULL, NULL) : MPI_Finalize(), MPI_SUCCESS);
        break;
    case 'P':
        CHECK_OK(plait_init(NULL, &process->world));
        break;
    case 'W':
        CHECK_OK(plait_init_with(NULL, &over_mpi, &process->world));
        break;
    case 'p':
        CHECK_OK(plait_finalize(process->world, NULL));
        process->world = NULL;
        break;
    default:
        FAIL("there is no step '%c'", step);
    }
}

static void check_place(struct process *process, int rank, int size)
{
    if (process->size == 0) {
        process->rank = rank;
        process->size = size;
    }
    CHECK_EQUAL(rank, process->rank);
    CHECK_EQUAL(size, process->size);
}

static void check_both(struct process *process)
{
    if (process->mpi_runs) {
        int rank, one = 1, size;
        MPI_Comm_rank(MPI_COMM_WORLD, &rank);
        MPI_Allreduce(&one, &size, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
        check_place(process, rank, size);
    }
    if (process->world) {
        plait_group *all = plait_world_group(process->world);
        meet(process->world);
        check_place(process, plait_rank(all), plait_size(all));
    }
}

int main(int argc, char **argv)
{
    CHECK_EQUAL(argc, 2);
    struct process process = {0};
    for (const char *step = argv[1]; *step; step++) {
        take_step(&process, *step);
        check_both(&process);
    }
    printf("rank %d of %d\n", process.rank, process.size);
    return 0;
}
