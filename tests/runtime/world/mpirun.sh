#!/bin/bash
# Worlds under Open MPI's mpirun. TEST_OTHER_MPIRUN may name that of a second Open MPI version.
. "$TEST_SOURCE/tests/runtime/world/lib.sh"

mpirun=$(open_mpi_launcher)
for launcher in "$mpirun" ${TEST_OTHER_MPIRUN:+"$TEST_OTHER_MPIRUN"}; do
    check_life "$launcher" -n 2
    check_abort "$launcher" -n 2
    expect_success "$launcher" -n 8 "$life" late
    expect_ranks 8
    expect_success "$launcher" -n 1 plait run -n 3 "$life" hello
    expect_ranks 3
done

need_mpi
check_orders 2 "$mpirun" -n 2
