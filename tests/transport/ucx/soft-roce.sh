#!/bin/bash
# The UCX module keeps the backend's contract over real verbs, with no variable set for it.
. "$TEST_SOURCE/tests/transport/ucx/lib.sh"

enter vm
unset "${!UCX_@}"

check_contract --rdma description sizes busy sleep offsets remap frozen killed never-reached
expect_match stdout 'roce on rxe0.*lanes rc_verbs/rxe0:1.*registrations cached'
check_quirks rdma
