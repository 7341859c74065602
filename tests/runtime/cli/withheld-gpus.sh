#!/bin/bash
# A GPU that this process may not open is not assigned. The driver's files are made up, in a mount
# namespace of the test's own.
. "$TEST_SOURCE/tests/support/lib.sh"

need unshare
if [[ ${1-} != inside ]]; then
    unshare --map-root-user --mount mount -t tmpfs none /proc/driver ||
        skip 'cannot mount over /proc/driver in a namespace'
    exec unshare --map-root-user --mount bash "$TEST_SOURCE/tests/runtime/cli/withheld-gpus.sh" inside
fi
taskset -c 0 true || skip "the made-up machine's first processor is not ours"
mount -t tmpfs none /proc/driver
mount -t tmpfs none /dev

# expect_gpus GPU GPU: those of two ranks.
expect_gpus() {
    HWLOC_THISSYSTEM=1 HWLOC_XMLFILE=$TEST_SOURCE/tests/transport/topology/two-sockets.xml \
        expect_success plait info --ranks 2
    expect_equal "$(awk '$1 == "gpu" {print $2}' stdout | paste -sd ' ')" "$*"
}

first=0000:10:00.0 second=0000:90:00.0 gpus=/proc/driver/nvidia/gpus
expect_gpus $first $second

mkdir -p $gpus/$first $gpus/$second
printf 'Model: \t\t Made up\nDevice Minor: \t %d\n' 1 >$gpus/$first/information
printf 'Model: \t\t Made up\nDevice Minor: \t %d\n' 0 >$gpus/$second/information
expect_gpus $first $second

touch /dev/nvidiactl /dev/nvidia0
expect_gpus $second $second
expect_match stdout 'passed over 1 that this process may not open'

rm -r "${gpus:?}/$second"
expect_gpus none none
