#!/bin/bash
# The libfabric module keeps the backend's contract on the TCP provider that it chooses.
. "$TEST_SOURCE/tests/transport/backend/lib.sh"

check_ofi
