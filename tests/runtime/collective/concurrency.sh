#!/bin/bash
# Collectives may be pending together, and come from several threads.
. "$TEST_SOURCE/tests/runtime/collective/lib.sh"

for hosts in 1 2; do
    conform -n 4 --hosts "$hosts" -- outstanding:2s,4 overlapping threads:3 freed_while_pending
done
