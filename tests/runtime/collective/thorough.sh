#!/bin/bash
# The quick cases again, with more rounds and more data.
. "$TEST_SOURCE/tests/runtime/collective/lib.sh"

effort=3
conform -n 9 -- forms:4,5,9 counts:4,7 types:3,8 megabytes:3 user_ops:4,9 same_bits threads:5
conform -n 9 --hosts 4 -- forms:9,6s counts:5 megabytes:4 user_ops:5s same_bits cancel_race:7
conform -n 9 --hosts 2 -- algorithms
effort=1
conform -n 9 --hosts 2 -- mismatch:3,4,9s mismatch_long_ago
for seed in 1 2 3; do
    TEST_SEED=$seed survive_every_loss $((3 * seed - 1)) "$seed"
done
