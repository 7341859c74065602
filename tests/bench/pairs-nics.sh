#!/bin/bash
# `plait bench pairs` tests each NIC by itself, and one that is missing or unusable fails the run
# without keeping the others from being tested.
. "$TEST_SOURCE/tests/bench/lib.sh"
. "$TEST_SOURCE/tests/lab/lib.sh"
need jq
need_backends ofi

# Two names for loopback make two rails. host2 has the second wrong, and host3 lacks it.
rank=(plait bench pairs --time 100us --timeout 30 --save record.json)
PLAIT_TRANSPORT=shm,ofi PLAIT_INTERFACE=lo,127.0.0.1 expect_status 1 \
    plait run --hosts 4 -n 2 "${rank[@]}" : -n 1 env PLAIT_INTERFACE=lo,nowhere "${rank[@]}" : \
    -n 1 env PLAIT_INTERFACE=lo "${rank[@]}"
expect_match stdout '^silent: .*: host2 cannot use the NIC: .*"nowhere"'
expect_match stdout '^silent: .*: host3 lacks this NIC, or its port is down$'
expect_match stdout '^ +0 +12 +0 .*  ofi \(.+\) on lo$'
expect_equal "$(findings record.json)" 'silent nic host2 nowhere; silent nic host3 127.0.0.1'
