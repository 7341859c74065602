#!/bin/bash
# The whole conformance suite over libfabric's native TCP provider.
. "$TEST_SOURCE/tests/transport/over/lib.sh"

use net
run_whole_suite
