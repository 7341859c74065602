#!/bin/bash
# Deaths and mismatches that only the end of a group, or a third member, brings to light.
. "$TEST_SOURCE/tests/support/lib.sh"

# play SCENE RANKS SURVIVORS HOSTS
play() {
    capture plait run -n "$2" --hosts "$4" --keep-going \
        "$TEST_BUILD/tests/runtime/collective/scenes" "$1"
    expect_no_match stderr 'FAIL|Sanitizer'
    expect_equal "$(grep -c '^played$' stdout)" "$3"
}

for hosts in 1 2; do
    play split_then_duplicate 4 4 "$hosts"
    play death_behind_a_live_member 3 2 "$hosts"
    play mismatch_then_leave 2 2 "$hosts"
    play mismatch_then_wait 2 2 "$hosts"
done
play death_after_a_broadcast 2 1 1
play mismatch_then_free 2 2 2
play credit_after_mismatches 2 2 2
play mismatch_of_senders 2 2 2
expect_match stdout '^told$'
