#!/bin/bash
# The libfabric module keeps the backend's contract on both TCP providers.
. "$TEST_SOURCE/tests/transport/backend/lib.sh"

check_ofi --thorough
check_ofi --provider 'tcp;ofi_rxm'
