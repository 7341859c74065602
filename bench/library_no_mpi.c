/* Takes the place of library_mpi.c in the program that must run where there is no MPI. */
#include "library.h"

struct library *(*const library_open_mpi)(void) = NULL;
