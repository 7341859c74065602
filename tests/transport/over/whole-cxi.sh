#!/bin/bash
# The whole conformance suite over the strict provider's cxi.
. "$TEST_SOURCE/tests/transport/over/lib.sh"

use cxi
run_whole_suite
