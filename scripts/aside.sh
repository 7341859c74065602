# Runs some parts of the tests beside the others, on the processor time that those leave over: while
# they configure, sleep, or keep only one core busy.

ASIDE_LOG=build/aside.log

# start_aside PART...
start_aside() {
    say "running $* at low priority, into $ASIDE_LOG"
    mkdir -p build
    scripts/lowly.sh ./dev test "$@" &>"$ASIDE_LOG" </dev/null &
    aside=$!
    trap 'kill -- "-$aside" 2>/dev/null' EXIT
}

# Waits for those parts, and takes over their output and their score.
join_aside() {
    local status=0 known=${#failures[@]} count
    say "waiting for the parts in $ASIDE_LOG"
    wait "$aside" || status=$?
    trap - EXIT
    sed -E '/^(skipped: |failed: |dev: took |[0-9]+ passed, |$)/d' "$ASIDE_LOG"
    mapfile -t -O "${#skips[@]}" skips < <(sed -n 's/^skipped: //p' "$ASIDE_LOG")
    mapfile -t -O "$known" failures < <(sed -n 's/^failed: //p' "$ASIDE_LOG")
    count=$(sed -En '$s/^([0-9]+) passed, .*/\1/p' "$ASIDE_LOG")
    passed=$((passed + ${count:-0}))
    if ((status != 0 && ${#failures[@]} == known)); then
        failures+=("the parts in $ASIDE_LOG ended early")
    fi
}
