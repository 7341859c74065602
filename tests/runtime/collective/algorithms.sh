#!/bin/bash
# Every listed algorithm can be forced, and is right.
. "$TEST_SOURCE/tests/runtime/collective/lib.sh"

conform -n 6 --hosts 2 -- algorithms
