#!/bin/bash
# `plait bench pairs` refuses a bad argument or baseline with its cause.
. "$TEST_SOURCE/tests/bench/lib.sh"
need jq
sample=$TEST_SOURCE/tests/bench/pairs-format-1.json

refused() {
    expect_status 2 "$TEST_BUILD/plait-bench" pairs "${@:2}"
    expect_match stderr "^plait bench: .*$1"
    expect_equal "$(wc -l <stderr) $(wc -c <stdout)" "1 0"
}

# With nothing else to refuse, it asks for a launcher.
refused 'needs two hosts or more' --min-bandwidth '92 Gbit/s' --max-latency 2.5us --duration 2h
refused 'needs two hosts or more' --baseline "$sample"

refused 'unknown pattern "ring"; choose from pairs' --pattern ring
refused 'unknown option --sizes; see plait bench pairs --help' --sizes 8
refused 'takes options only, not "incast"' incast
refused '--rounds takes a whole number' --rounds 0
refused 'leave --rounds out' --rounds 3 --pattern incast
refused '--duration takes a duration' --duration never
refused 'at least 10 times --time' --time 1s
refused '--max-latency needs a unit' --max-latency 3
for rate in 10 10G 0GB/s infGB/s; do
    refused '--min-bandwidth takes a rate in' --min-bandwidth "$rate"
done

# damaged MESSAGE FILTER
damaged() {
    jq "$2" "$sample" >damaged.json
    refused "baseline damaged.json $1" --baseline damaged.json
}
damaged 'has format version 2, and this plait reads up to 1' '.format_version = 2'
damaged 'is damaged: it lacks' 'del(.links)'
damaged 'is damaged: links\[1\]' '.links[1].bytes_per_second = "fast"'
damaged 'has no link that could be measured' '.links[].bytes_per_second = null'
head -c 700 "$sample" >cut.json
refused 'cut.json is damaged or not JSON \(line [0-9]+' --baseline cut.json
refused 'is not a record of plait bench pairs' --baseline "$TEST_SOURCE/tests/bench/format-1.json"
refused 'is of --pattern pairs, and this run is of incast' --baseline "$sample" --pattern incast
refused 'cannot read the baseline missing.json: No such file' --baseline missing.json

expect_status 2 plait bench --json pairs
expect_match stderr 'pairs has options of its own, and comes first'
expect_success plait bench pairs --help
expect_match stdout '^  --min-bandwidth'
