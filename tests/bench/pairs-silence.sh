#!/bin/bash
# `plait bench pairs` reports silence after its timeout, and goes on to measure the rest.
. "$TEST_SOURCE/tests/bench/lib.sh"
need jq

measured() {
    jq --raw-output '[.links[] | select(.silences == 0 and .bytes_per_second) | .from[4:] + .to[4:]]
        | sort | join(" ")' record.json
}

# The cases mostly sleep, so they run side by side.
(
    mkdir frozen && cd frozen
    # It stops in the middle of the first round.
    faulty_pairs freeze host1 --timeout 2
    expect_match stdout '^silent: host1 to host2: rank 1 on host1 does not answer rank 0$'
    expect_equal "$(findings record.json)" 'silent nic host1'
    expect_equal "$(measured)" '02 20'
) &
frozen=$!

(
    mkdir dead && cd dead
    run_options=(--keep-going)
    faulty_pairs die host2 --timeout 2
    expect_equal "$(findings record.json)" 'silent nic host2'
    expect_equal "$(measured)" '01 10 12'
) &
dead=$!

# Rank 0 cannot reach host2, whose orders and reports have to go by way of host1.
faulty_pairs cut host2 --timeout 2
expect_match stdout '^silent: host0 to host2: no answer within 2 s$'
expect_match stdout '^fault: the way between host0 and host2: silence in 2 of 2 results'
expect_equal "$(measured)" '01 10 12 21'
wait "$frozen"
wait "$dead"
