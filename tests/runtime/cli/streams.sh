#!/bin/bash
# Standard input goes to rank 0, and labelled output arrives in whole lines.
# shellcheck disable=SC2016 # the ranks expand these
. "$TEST_SOURCE/tests/support/lib.sh"

expect_success plait run -n 3 sh -c 'echo "$RANK:$(cat)"' <<<hello
expect_equal "$(sort stdout | xargs)" '0:hello 1: 2:'
expect_success plait run -n 1 cat <&-

# Pieces of a line stay together, the streams stay apart, and a last line needs no newline.
expect_success plait run -n 2 --label sh -c 'printf a$RANK; printf e$RANK >&2; sleep 0.05; echo b; echo'
expect_equal "$(sort stdout | tr '\n' '|')" '[0] |[0] a0b|[1] |[1] a1b|'
expect_equal "$(sort stderr | tr '\n' '|')" '[0] e0|[1] e1|'
expect_success plait run -n 11 -l sh -c 'echo $RANK'
expect_match stdout '^\[ 9\] 9$'
expect_match stdout '^\[10\] 10$'

# Nothing is lost, mixed or reordered under load, with a reader that starts late.
plait run -n 4 -l seq 30000 | { sleep 0.1 && cat; } >numbers
for rank in 0 1 2 3; do
    sed -n "s/^\[$rank\] //p" numbers | cmp - <(seq 30000)
done
expect_equal "$(wc -l <numbers)" 120000

# Any bytes pass, and a line is broken only beyond 1 MiB.
plait run -n 2 -l head -c $((1024 * 1024 + 5)) /dev/zero | tr '\0' x >long
expect_equal "$(awk '{print $1, length($2)}' long | sort | xargs)" '[0] 1048576 [0] 5 [1] 1048576 [1] 5'

# A reader that leaves ends the job, as it would end any program; lost output is a failure.
for label in '' --label; do
    expect_status 141 bash -o pipefail -c "env --default-signal=PIPE plait run -n 2 $label yes | head -n 1"
done
expect_status 1 bash -c 'plait run -n 1 -l echo lost >/dev/full'
expect_match stderr 'cannot write the output'

# The report follows the rank's last words.
expect_status 3 plait run -n 1 -l sh -c 'echo last words >&2; exit 3'
expect_equal "$(cat stderr)" $'[0] last words\nplait: rank 0 (sh) exited with status 3'

# On a terminal, a labelled rank still writes to one, and so does not hold its output back.
if command -v script >/dev/null; then
    expect_success script -qec 'plait run -n 1 -l sh -c "test -t 0 && test -t 1 && echo tty"' /dev/null
    expect_match stdout '^\[0\] tty'
fi
