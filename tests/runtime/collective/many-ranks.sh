#!/bin/bash
# Collectives on 33 and 128 ranks.
. "$TEST_SOURCE/tests/runtime/collective/lib.sh"

effort=4
conform -n 33 -- random:16,33 user_ops:33 half_accumulation:33
conform -n 33 --hosts 5 -- random:16,33,17s
conform -n 37 --hosts 37 -- random:37,18
conform -n 128 -- random
conform -n 65 --hosts 2 -- wide_elements
