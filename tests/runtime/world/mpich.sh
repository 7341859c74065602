#!/bin/bash
# MPICH's mpiexec offers no PMIx, which must not turn one job into several.
. "$TEST_SOURCE/tests/runtime/world/lib.sh"

need mpiexec.hydra
expect_failure mpiexec.hydra -launcher fork -hosts 127.0.0.1 -n 2 "$life" hello
expect_match stderr "^MPICH's mpiexec .*plait run"
expect_no_match stdout '^rank'
expect_success mpiexec.hydra -launcher fork -hosts 127.0.0.1 -n 1 "$life" hello
expect_ranks 1
