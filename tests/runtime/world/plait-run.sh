#!/bin/bash
# Worlds under `plait run`.
# shellcheck disable=SC2016 # the ranks expand these
. "$TEST_SOURCE/tests/runtime/world/lib.sh"

check_life plait run -n 2
expect_success plait run --hosts 2 -n 1 "$life" hello : -n 2 "$life" late
expect_ranks 3
SLURM_STEP_NUM_TASKS=8 expect_success plait run -n 1 "$life" hello
expect_ranks 1

for option in --label --keep-going; do
    check_abort plait run -n 2 "$option"
    expect_equal "$(grep '^plait: rank 1 (' stderr)" "plait: rank 1 ($life) aborted the job with status 7"
done
expect_success plait run -n 2 "$life" abort-with-zero

# The rank that crashed is blamed, not those that noticed.
for option in --label --keep-going; do
    expect_status 137 plait run -n 3 "$option" "$life" crash
    expect_match stderr '^plait: rank 1 .* killed by signal 9'
done

# A rank that has exited fails the others' plait_init, whether it left before or while they waited.
expect_success plait run -n 1 true : -n 2 sh -c 'sleep 0.1; exec "$0" deserted' "$life"
expect_success plait run -n 2 "$life" deserted : -n 1 sleep 0.2
expect_success plait run -n 2 "$life" deserted-on-restart : -n 1 "$life" hello
