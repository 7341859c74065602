#!/bin/bash
# The libfabric module passes a sample of the checker's cases on the TCP provider that it chooses,
# and on a strict one that ties registrations to endpoints. ofi-providers.sh has the rest.
. "$TEST_SOURCE/tests/transport/backend/lib.sh"

expect_success check_ofi --warm-up description sleep remap killed ports advertised
expect_match stdout '^ofi: (net|tcp) on lo; .* cheap registration, sleeps on a descriptor'
expect_match stdout '^ok +ports'
expect_match stdout '^ok +advertised'

expect_success check_strict cxi sleep remap killed
