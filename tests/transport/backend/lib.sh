# shellcheck shell=bash
# What the checker's scripts share.
. "$TEST_SOURCE/tests/lab/lib.sh"

need_backends ofi
unset "${!FI_STRICT_@}" "${!FI_MR_@}" FI_PROVIDER

# check_ofi [OPTION...] [CASE...]: runs the checker on the libfabric module.
check_ofi() {
    "$TEST_BUILD/tests/transport/backend/check-backend" "$TEST_BUILD/.libs/plait-ofi.so" "$@"
}

# check_strict PERSONALITY [OPTION...] [CASE...]: the same, over the strict provider.
check_strict() {
    FI_PROVIDER_PATH=$TEST_BUILD/tests/fakes/.libs FI_STRICT_PERSONALITY=$1 \
        check_ofi --warm-up --checks-keys --provider strict "${@:2}"
}
