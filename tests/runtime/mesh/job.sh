#!/bin/bash
# Meshes of eight ranks, on hosts that hold equal and unequal numbers of them.
. "$TEST_SOURCE/tests/support/lib.sh"

job=$TEST_BUILD/tests/runtime/mesh/job

# The world ranks in the two tables: of the world, and of a group in the order 5 0 2 7 1 4 6 3.
tiled_ranks() {
    awk '$3 != "rank" { print $3 }' stdout | xargs
}

expect_success plait run -n 8 --hosts 2 "$job"
expect_equal "$(tiled_ranks)" '0 1 4 5 2 3 6 7 5 7 0 2 4 6 1 3'
expect_match stdout '^row  x  rank  host$'
expect_match stdout '^  1  2     6  [^ ]+$'
expect_equal "$(awk '$3 != "rank" { print ($2 < 2), $4 }' stdout | head -8 | sort -u | wc -l)" 2

# Hosts of three, three and two share no block, so each holds a run of the mesh.
expect_success plait run -n 8 --hosts 3 "$job"
expect_equal "$(tiled_ranks)" '0 1 2 3 4 5 6 7 5 4 3 0 2 1 7 6'
