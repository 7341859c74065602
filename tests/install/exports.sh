#!/bin/bash
# A library's public headers, its version script and its exported symbols name the same functions.
. "$TEST_SOURCE/tests/support/lib.sh"

declared() {
    sed '/^ *#/d' "$TEST_SOURCE/$1"/include/plait/*.h | tr '\n;' ' \n' |
        sed -En 's/.*\bPLAIT_API\b//p' | sed -E 's/\b(plait_\w+)\(.*/\1/; s/.*\W//' |
        grep -vx plait_backend_entry | sort # which a module defines
}

listed() {
    sed -En 's/^ *(plait_.*);$/\1/p' "$TEST_SOURCE/$1" | sort
}

exported() {
    nm --dynamic --defined-only "$TEST_BUILD/.libs/$1" |
        awk '$2 != "A" { sub(/@.*/, "", $3); print $3 }' | sort
}

# check_library FOLDER LIBRARY
check_library() {
    declared "$1" >expected
    expect_match expected '^plait_'
    listed "$1/$2.map" | diff expected - ||
        fail "$1/$2.map (>) must list what the headers declare with PLAIT_API (<)"
    exported "$2.so" | diff expected - ||
        fail "$2.so (>) must export what the headers declare with PLAIT_API (<)"
}

check_library transport libplait-transport
if [[ -e $TEST_BUILD/libplait.la ]]; then
    check_library runtime libplait
fi
