#!/bin/bash
# Jobs under a real Slurm of three nodes.
. "$TEST_SOURCE/tests/lab/jobs/lib.sh"
enter hosts
enter slurm

srun=(srun --mpi=pmix --overcommit --nodes 3)

for backend in ofi ucx; do
    export PLAIT_TRANSPORT=shm,$backend
    expect_success "${srun[@]}" -n 5 "$job" messages:1m paths
    expect_paths 5 "$backend [^ ]+ no-rdma net0=net0:[0-9]+"
    conform "${srun[@]}" -n 5 --distribution cyclic -- random
done
