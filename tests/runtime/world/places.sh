#!/bin/bash
# The ranks of a host agree on a placement, and a mesh by host follows the real layout.
# shellcheck disable=SC2016 # the ranks expand these
. "$TEST_SOURCE/tests/support/lib.sh"

places=$TEST_BUILD/tests/runtime/world/places

# on_hosts NAMES ARGUMENT...: one rank for each letter, on the host of that name.
on_hosts() {
    expect_success plait run -n "${#1}" --bind none \
        bash -c 'PLAIT_HOST=${0:RANK:1} exec "$@"' "$1" "$places" "${@:2}"
}

on_ranks 2 tests/runtime/world/places real
expect_match stdout '^host=1,local=2: 0 1$'
on_hosts baabab real
expect_match stdout '^host=2,local=3: 0 3 5 1 2 4$'
on_hosts abbcc real
expect_match stdout 'a holds 1 of the members and b holds 2'
expect_match stdout '^without rank 0: host=2,local=2: 0 1 2 3$'

# On a made-up machine, where both may use only the first socket.
dump=$TEST_SOURCE/tests/transport/topology/two-sockets.xml
if taskset -c 0 true && taskset -c 1 true; then
    expect_success taskset -c 0,1 plait run -n 2 --bind none -x HWLOC_XMLFILE="$dump" "$places" dump
    expect_equal "$(sort stdout)" $'0: 0 0 0000:10:00.0 mlx5_0\n1: 1 0 0000:90:00.0 mlx5_2'
fi
