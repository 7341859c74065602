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
