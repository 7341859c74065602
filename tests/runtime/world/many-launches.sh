#!/bin/bash
# Start-up does not hang with many ranks that come at random times, nor once in many short jobs.
. "$TEST_SOURCE/tests/runtime/world/lib.sh"

ranks=96 launches=200
if sanitized; then
    ranks=16 launches=20
fi

ulimit -Sn 256
expect_success plait run -n "$ranks" "$life" late
expect_ranks "$ranks"

for ((launch = 0; launch < launches; launch++)); do
    ranks=$((1 + launch % 5))
    expect_success timeout 60 plait run -n "$ranks" "$life" hello
    expect_ranks "$ranks"
    expect_equal "$(cat stderr)" ''
done
expect_equal "$(find . -name 'plait-run.*')" ''
