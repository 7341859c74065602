#!/bin/bash
# The runtime's messages and collectives over each backend.
. "$TEST_SOURCE/tests/transport/over/lib.sh"

for network in net ucx; do
    use "$network"
    on_ranks 3 tests/runtime/group/job misuse messages regions requests
    on_ranks 5 tests/runtime/collective/conformance 1 random:2,3,4,5,3s forms:3 user_ops:5 \
        megabytes:2 same_bits
    expect_match stdout '^passed same_bits '
done
