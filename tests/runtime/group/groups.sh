#!/bin/bash
# Groups, on one host and across several.
. "$TEST_SOURCE/tests/support/lib.sh"

on_ranks 6 tests/runtime/group/job groups
expect_success plait run -n 6 --hosts 4 "$TEST_BUILD/tests/runtime/group/job" groups
