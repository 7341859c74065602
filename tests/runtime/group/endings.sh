#!/bin/bash
# What the other ranks see when one leaves, dies or errs.
. "$TEST_SOURCE/tests/support/lib.sh"

job=$TEST_BUILD/tests/runtime/group/job

finished() {
    awk '/finished/ { print $2 }' stdout | sort | xargs
}

for scene in leaves stranger-leaves leftovers timeout; do
    expect_success plait run -n 3 "$job" "$scene"
    expect_equal "$(finished)" '0 1 2'
done

for scene in dies stranger-dies stranger-dies-threadless freed; do
    expect_status 137 plait run -n 3 --keep-going "$job" "$scene"
    expect_equal "$(finished)" '0 1'
done

expect_failure plait run -n 3 "$job" fatal-refusal
expect_match stderr 'rank 1.*17'
expect_equal "$(finished)" ''

expect_failure plait run -n 3 "$job" fatal-request
expect_match stderr 'rank 1.*timed out'
expect_equal "$(finished)" ''
