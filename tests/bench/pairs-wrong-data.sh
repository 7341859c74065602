#!/bin/bash
# `plait bench pairs` counts wrong bytes, and names the host that they come from.
. "$TEST_SOURCE/tests/bench/lib.sh"
need jq

faulty_pairs one-bit host1 --timeout 30
expect_match stdout '^wrong data: host1 to host2: 1 byte$'
expect_match stdout '^fault: host1: wrong data in 2 of 4 results, only when it sends$'
expect_json record.json '[.links[].wrong_bytes] | add == 2'

faulty_pairs stale host2 --timeout 30
expect_equal "$(findings record.json)" 'wrong-data nic host2'
