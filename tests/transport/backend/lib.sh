# shellcheck shell=bash
# What the checker's scripts share.
. "$TEST_SOURCE/tests/support/lib.sh"

# check_ofi [OPTION...] [CASE...]: runs the checker on the libfabric module.
check_ofi() {
    local module=$TEST_BUILD/.libs/plait-ofi.so
    [[ -f $module ]] || skip "the libfabric backend is not built"
    "$TEST_BUILD/tests/transport/backend/check-backend" --warm-up --checks-keys "$module" "$@"
}
