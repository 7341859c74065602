#!/bin/bash
# A sample of the conformance suite over UCX.
. "$TEST_SOURCE/tests/transport/over/lib.sh"

use ucx
sample_messages
sample_memory
sample_endings
sample_threads
run loading signal_dispositions_stay_as_they_were
