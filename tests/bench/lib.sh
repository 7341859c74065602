# shellcheck shell=bash
# What the benchmark's tests share.
. "$TEST_SOURCE/tests/support/lib.sh"

bench() {
    expect_success plait bench --time 1ms "$@"
}

need_mpi() {
    [[ -x $TEST_BUILD/plait-bench-mpi ]] || skip "plait was built without MPI"
    need mpirun
    ! sanitized || skip "Open MPI is not clean under the sanitizers"
}

need_two_cores() {
    need lscpu taskset
    (($(lscpu --parse=core | grep -v '^#' | sort -u | wc -l) > 1 && $(nproc) > 1)) ||
        skip "the benchmark needs two cores"
}

# A stand-in for the build folder, so that paired.sh's records land in the scratch folder.
imitate_build() {
    mkdir -p build/bench
    ln -s "$TEST_BUILD"/{plait,plait-bench-mpi,.libs} build
    ln -s "$TEST_BUILD/bench/paired" build/bench
}

# column NAME: the values under that heading in the tables in `stdout`, on one line.
column() {
    awk -v name="$1" '
        /^# .* wrong/ { place = 0; for (i = 2; i <= NF; i++) if ($i == name) place = i - 1 }
        /^[^#]/ && place { printf "%s%s", separator, $place; separator = " " }
    ' stdout
}

# headings: those of the first table in `stdout`.
headings() {
    awk '/^# .* wrong/ { $1 = ""; print substr($0, 2); exit }' stdout
}

# expect_json FILE CONDITION
expect_json() {
    jq --exit-status "$2" "$1" >/dev/null || fail "in $1, this is not true: $2"
}

# fields FILE: every path in a record, with the type found there, but for the settings' own names.
fields() {
    jq --raw-output '
        del(.libraries[].settings[]) | paths as $path
        | "\($path | map(strings) | join(".")) \(getpath($path) | type)"
    ' "$1" | sort -u
}

# pairs STATUS RANKS HOSTS [ARGUMENT...]: a short `plait bench pairs` on pretend hosts.
pairs() {
    expect_status "$1" plait run -n "$2" --hosts "$3" plait bench pairs --time 100us --timeout 30 "${@:4}"
}

# faulty_pairs FAULT HOST [ARGUMENT...]: the same on three hosts, one of which misbehaves.
faulty_pairs() {
    FAULT=$1 FAULTY_HOST=$2 expect_failure plait run --grace 0.1 "${run_options[@]}" -n 3 --hosts 3 \
        "$TEST_BUILD/tests/bench/faulty-fabric" pairs --time 100us --save record.json "${@:3}"
}
run_options=()

# findings FILE: the faults that fail a run of pairs, with what is blamed, on one line.
findings() {
    jq --raw-output '[.findings[] | select(.fault | test("^(low|high)-") | not)
        | [.fault, .scope, .host, .nic, .other_host, .other_nic | values] | join(" ")] | join("; ")' "$1"
}
