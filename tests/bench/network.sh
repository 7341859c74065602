#!/bin/bash
# bench/paired.sh measures the network's targets and ends with their table, whatever the verdicts.
. "$TEST_SOURCE/tests/bench/lib.sh"
. "$TEST_SOURCE/tests/lab/lib.sh"
need_mpi
need_two_cores
need jq fi_pingpong ucx_perftest ss
need_backends ofi ucx
need_namespaces
imitate_build

expect_success "$TEST_SOURCE/bench/paired.sh" build network --rounds 1 --shorten 200
verdict='\| (goal|met|missed) \|$'
expect_equal "$(grep -Ec "$verdict" stdout)" 8
expect_match stdout "^\| Latency, 8 B, ofi, tcp;ofi_rxm \| fi_pingpong \| .* \| within 10% \| within 3% $verdict"
expect_match stdout "^\| Bandwidth, 1 MiB, ucx, tcp \| ucx_perftest \| [0-9.]+ GB/s \| [0-9.]+ GB/s .* $verdict"
expect_match stdout "^\| Allreduce, 1 MiB, ofi, .* \| Open MPI .*, TCP btl .* $verdict"

expect_failure "$TEST_SOURCE/bench/paired.sh" build network --rounds 0
expect_match stderr 'network takes --rounds N'
