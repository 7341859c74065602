#!/bin/bash
# plait shares a process with MPI, and Open MPI's own launcher starts it.
. "$TEST_SOURCE/tests/runtime/world/lib.sh"

need_mpi
expect_success plait run -n 2 "$with_mpi" PMpPmp
expect_ranks 2
mpirun=$(open_mpi_launcher)
expect_success "$mpirun" -n 2 "$with_mpi" MPmp
expect_ranks 2
