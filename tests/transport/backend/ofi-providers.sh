#!/bin/bash
# The libfabric module chooses its provider as asked, and keeps the contract on each.
. "$TEST_SOURCE/tests/transport/backend/lib.sh"

expect_failure check_ofi --provider nonesuch description
expect_match stderr 'no usable provider "nonesuch"; it offers: .*tcp'
expect_failure check_ofi --rdma --provider tcp description
expect_match stderr '"tcp" does not use RDMA'
expect_failure check_ofi --rdma --device absent0 description
expect_match stderr 'no RDMA provider on absent0, only: .*tcp'
FI_PROVIDER_PATH=$TEST_BUILD/tests/fakes/.libs expect_success check_ofi --rdma --device strict1 description
expect_match stdout '^ofi: strict on strict1, with RDMA'

expect_success check_ofi --warm-up --checks-keys
# Each endpoint of rxm's clears 100 MB, so these are only the cases in which it differs.
expect_success check_ofi --warm-up --checks-keys --provider 'tcp;ofi_rxm' \
    sizes busy sleep offsets stale-key frozen half-read killed successor redial ports advertised garbage
expect_success check_ofi --warm-up --thorough sizes

expect_success check_strict verbs
expect_match stdout 'registrations not cached'
expect_success check_strict efa
expect_match stdout 'cheap registration'
expect_success check_strict cxi
# A real efa-direct serves RMA in hardware. The stand-in needs its target to run.
expect_success check_strict direct description sizes flood busy late-partner sleep replies offsets \
    memory-kinds remap many-transfers stale-key killed never-reached reconnect
expect_match stdout 'no descriptor to sleep on'
