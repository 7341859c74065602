#!/bin/bash
# Without a launcher a program is one rank, but never when a launcher meant it to be one of several.
. "$TEST_SOURCE/tests/runtime/world/lib.sh"

for scene in without-pmix restart no-finalize signals fork; do
    expect_success "$life" "$scene"
done
check_abort env

one_rank() {
    expect_success env "$@" "$life" hello
    expect_ranks 1
}

# refused PATTERN VARIABLE...
refused() {
    expect_status 3 env "${@:2}" "$life" hello
    expect_match stderr "$1"
}

one_rank SLURM_JOB_ID=7 SLURM_NTASKS=8 SLURM_PROCID=0 # a batch script
one_rank SLURM_NTASKS=8 SLURM_STEP_NUM_TASKS=1
one_rank RANK=0 WORLD_SIZE=1 TORCHELASTIC_RUN_ID=none
one_rank WORLD_SIZE=4
one_rank PMI_SIZE=many

refused '^srun .*--mpi=pmix' SLURM_STEP_NUM_TASKS=2
refused '^srun .*--mpi=pmix' SLURM_STEP_NUM_TASKS=2 PMI_SIZE=2
refused '^torchrun .*WORLD_SIZE=4.*plait run' RANK=0 WORLD_SIZE=4 TORCHELASTIC_RUN_ID=none
refused '^torchrun ' RANK=3 WORLD_SIZE=4 TORCHELASTIC_RUN_ID=none SLURM_STEP_NUM_TASKS=2
refused 'WORLD_SIZE=2.*plait_init_with' RANK=1 WORLD_SIZE=2
refused "^MPICH's mpiexec .*plait run" PMI_SIZE=2 MPI_LOCALNRANKS=1
refused 'PMI_SIZE=2' PMI_SIZE=2
refused '^mpirun .*PMIX_' OMPI_COMM_WORLD_SIZE=2

# torchrun inside a PMIx job: its workers would all be the same rank.
expect_status 3 plait run -n 1 env TORCHELASTIC_RUN_ID=none WORLD_SIZE=4 "$life" hello
expect_match stderr '^torchrun '

# The variables of a launcher that has ended, which name no server.
refused 'unset the PMIX_' PMIX_NAMESPACE=ended PMIX_RANK=1
