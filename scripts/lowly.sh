#!/bin/bash
# lowly.sh COMMAND...: runs a command in a session of its own, on time that nothing else wants.
#
# Linux may share the processors among sessions first, and every test has one. A task's priority
# then counts only within its session, so the session's is lowered too.
# shellcheck disable=SC2016 # the new shell expands it
exec setsid bash -c 'echo 19 2>/dev/null >/proc/self/autogroup
    chrt --idle --pid 0 $$
    exec "$@"' bash "$@"
