#!/bin/bash
# The harness passes a test's status on, enforces its time limit, and cleans up after it.
. "$TEST_SOURCE/tests/support/lib.sh"

run_test=$TEST_SOURCE/tests/support/run-test

gone() {
    [[ $(ps -o state= -p "$1") != [^Z] ]]
}

expect_status 77 "$run_test" sh -c 'exit 77'

expect_failure env TEST_TIME_LIMIT=1 "$run_test" sleep 60
expect_match stdout 'time limit of 1 s'

expect_success "$run_test" bash -c 'set -m; sleep 60 & echo $! >straggler; printenv TMPDIR >scratch'
eventually gone "$(<straggler)"
[[ ! -e $(<scratch) ]] || fail "the scratch directory was left behind"

expect_success env PLAIT_TIMEOUT=1 "$run_test" env
expect_no_match stdout '^PLAIT_TIMEOUT'
