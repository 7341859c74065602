/* The twin of start.c. MPI ends the job by itself on any error. */
#include <mpi.h>

#include <stdlib.h>

int main(void)
{
    MPI_Init(NULL, NULL);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    return EXIT_SUCCESS;
}
