#!/bin/bash
# `plait bench pairs` measures every pair in each pattern, holds the results to their limits, and
# writes a record with the fields of the stored sample of its format version.
. "$TEST_SOURCE/tests/bench/lib.sh"
need jq
sample=$TEST_SOURCE/tests/bench/pairs-format-1.json

# Hosts of two ranks and of one.
pairs 0 4 3 --save record.json --min-bandwidth 0.001MB/s --max-latency 30s
expect_match stdout '^# plait .*: pairs on 3 hosts, 1 NIC each, 3 rounds$'
expect_match stdout '^ +0 +6 +0( +[0-9.]+){6}  shm$'
expect_match stdout '^passed: 6 results, in 1 pass and'
expect_equal "$(cat stderr)" ''
expect_json record.json '.format == "plait-bench-pairs" and .format_version == 1 and .passed'
expect_json record.json '[.links[] | .from[4:] + .to[4:]] | sort == ["01", "02", "10", "12", "20", "21"]'
expect_json record.json '[.hosts[].nics[].rank] == [0, 2, 3]'
expect_json record.json 'all(.links[]; .bytes_per_second.mean > 0 and .latency_seconds.mean > 0
    and .share == 1 and .wrong_bytes == 0 and .silences == 0 and .path.transport == "shm")'

pairs 1 2 2 --pattern bisection --min-bandwidth 1e6GB/s --max-latency 1ns
expect_match stdout '^# rail 0 carries [0-9.e-]+ GB/s between the halves'
expect_match stdout '^fault: host0, host1 or the way between: bandwidth below the limit in 2 of 2 .*cannot tell'
expect_match stdout '^fault: .* latency above the limit in 2 of 2'
expect_match stdout '^FAILED: 2 of 2 results'

pairs 0 3 3 --pattern incast --duration 200ms --json
expect_json stdout '.seconds >= 0.2 and (.links | length) == 6'
expect_json stdout '.links | group_by(.to) | all(map(.round) | unique | length == 1)'
expect_json stdout 'all(.links[]; .share > 0 and .share < 1)'

# The sample is of other hosts, so its median stands in for them; one link has a figure of its own.
jq '(.links[] | .bytes_per_second | objects | .mean) = 1 | (.links[] | .latency_seconds | objects | .mean) = 30
    | .links += [{from: "host1", to: "host0", bytes_per_second: {mean: 1e15}, latency_seconds: {mean: 30}}]' \
    "$sample" >baseline.json
pairs 1 3 3 --baseline baseline.json --save baseline.json
expect_equal "$(findings baseline.json)" 'baseline-bandwidth pair host0 host1'
expect_json baseline.json '[.links[] | select(.faults | index("baseline-bandwidth")) | .from] == ["host1"]'

# Stored files must stay readable: whatever the sample has, a new record has too.
paths() {
    jq --raw-output 'paths | map(strings) | join(".")' "$@" | sort -u
}
expect_equal "$(paths baseline.json | comm -13 - <(paths "$sample" | grep -v 'lanes\.'))" ''

pairs 2 2 1
expect_match stderr 'all ranks are on .*, and pairs needs two hosts'
