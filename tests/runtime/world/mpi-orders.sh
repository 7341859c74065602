#!/bin/bash
# plait and MPI start and stop in any order, alone and under `plait run`.
. "$TEST_SOURCE/tests/runtime/world/lib.sh"

need_mpi
check_orders 1 env
check_orders 3 plait run -n 3

# Open MPI takes pretend hosts for real ones, and goes between them over TCP on loopback.
OMPI_MCA_btl=self,vader,tcp expect_success plait run -n 3 --hosts 2 "$with_mpi" MPpm
expect_ranks 3

# MPI_Init fails, rather than waits, when a rank has exited without joining.
expect_failure plait run -n 1 true : -n 2 "$with_mpi" Mm
expect_match stderr '^plait: rank [12] '
