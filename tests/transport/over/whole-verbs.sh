#!/bin/bash
# The whole conformance suite over the strict provider's verbs.
. "$TEST_SOURCE/tests/transport/over/lib.sh"

use verbs
run_whole_suite
