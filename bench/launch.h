/* Getting from one process to a job. `arguments` are those after the program's name. */
#ifndef BENCH_LAUNCH_H
#define BENCH_LAUNCH_H

#include <stdbool.h>

bool launched(void);

/* Becomes a launcher that runs this program again, on `ranks` ranks of this machine. */
__attribute__((noreturn)) void launch_ranks(int ranks, bool against_mpi, char **arguments);
/* Becomes the build of this program that has MPI. */
__attribute__((noreturn)) void launch_with_mpi(char **arguments);

#endif
