# shellcheck shell=bash
# What the UCX module's tests share.
. "$TEST_SOURCE/tests/lab/lib.sh"

need_backends ucx
module=$TEST_BUILD/.libs/plait-ucx.so

# Not `successor` and `redial`, which take a dead peer's port: UCX binds without SO_REUSEADDR, so
# that port may stay closed for a minute.
# shellcheck disable=SC2034 # for the scripts that source this
over_tcp=(--checks-keys description sizes flood busy late-partner sleep replies offsets
    memory-kinds remap many-transfers stale-key frozen killed never-reached reconnect ports garbage)

# UCX prints on standard output, and heads each line with "UCX" and a level.
quietly() {
    expect_success "$@"
    expect_no_match stdout 'UCX +(FATAL|ERROR|WARN|DIAG)'
}

# check_contract [OPTION...] [CASE...]
check_contract() {
    quietly "$TEST_BUILD/tests/transport/backend/check-backend" "$module" "$@"
}

# check_quirks tcp|rdma
check_quirks() {
    quietly "$TEST_BUILD/tests/transport/ucx/quirks" "$module" "$1"
}
