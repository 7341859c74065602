#!/bin/bash
# Members that die or leave.
. "$TEST_SOURCE/tests/runtime/collective/lib.sh"

for hosts in 1 2; do
    survive_every_loss 4 "$hosts"
done
