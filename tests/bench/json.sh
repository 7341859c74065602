#!/bin/bash
# The JSON record is consistent, and has the fields of the stored sample of its format version.
. "$TEST_SOURCE/tests/bench/lib.sh"
need jq

bench bibandwidth barrier reduce allreduce alltoallv -n 3 --sizes 6000 --window 2 --json
mv stdout record.json
expect_json record.json '.format == "plait-bench" and .format_version == 1'
expect_json record.json '.started | fromdateiso8601 > 0'
expect_json record.json '.arguments[:3] == ["--time", "1ms", "bibandwidth"]'
expect_json record.json '.job.ranks == 3 and (.job.placement | length) == 3'
expect_json record.json '.job.paths == [{transport: "shm", provider: null, rdma: false, lanes: [], rank: 1}]'
expect_json record.json '.libraries | keys == ["plait"] and (.plait.settings | has("transport"))'
expect_json record.json '[.results[] | [.operation, .bytes, .count, .type, .op, .root, .window]] == [
    ["bibandwidth", 6000, 6000, "uint8", null, null, 2],
    ["barrier", 0, 0, null, null, null, null],
    ["reduce", 6000, 1500, "float32", "sum", 0, null],
    ["allreduce", 6000, 1500, "float32", "sum", null, null],
    ["alltoallv", 6000, 500, "float32", null, null, null]]'
expect_json record.json 'all(.results[].libraries.plait.seconds;
    [0, .min, .p25, .p50, .p75, .p90, .p99, .max] | . == sort)'
expect_json record.json '[.results[].sampling.iterations_per_sample > 1]
    == [false, true, false, false, false]'

# The bandwidths follow from the size and the time; here they are in bytes and in thirds.
expect_json record.json '[.results[].libraries.plait
    | .algbw_bytes_per_second * .seconds.p50 | round] == [12000, 0, 6000, 6000, 6000]'
expect_json record.json '[.results[].libraries.plait | select(.algbw_bytes_per_second > 0)
    | .busbw_bytes_per_second / .algbw_bytes_per_second * 3 | round] == [3, 3, 4, 2]'

# Stored files must stay readable: whatever the sample has of plait's own, a new record has too.
fields "$TEST_SOURCE/tests/bench/format-1.json" |
    grep -Ev 'mpi|ratio|floors\.|target| null$' >promised
expect_match promised '^results.libraries.plait.seconds.p50 number$'
expect_equal "$(fields record.json | comm -13 - promised)" ''

bench barrier --save saved.json
expect_match stdout '^# barrier'
expect_json saved.json '.results[0].operation == "barrier"'

expect_failure plait bench barrier --time 1ms --save /dev/full
expect_match stderr 'cannot write /dev/full: No space'
