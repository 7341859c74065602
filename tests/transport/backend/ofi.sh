#!/bin/bash
# The libfabric module keeps the backend's contract on the TCP provider that it chooses, and on a
# strict one that ties registrations to endpoints.
. "$TEST_SOURCE/tests/transport/backend/lib.sh"

expect_success check_ofi --warm-up --checks-keys
expect_match stdout '^ofi: (net|tcp) on lo; .* cheap registration, sleeps on a descriptor'
expect_match stdout '^ok +ports'
expect_match stdout '^ok +advertised'

expect_success check_strict cxi sizes sleep offsets remap many-transfers killed
