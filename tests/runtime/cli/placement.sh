#!/bin/bash
# What a rank is given: its program, variables, host, processors and descriptors.
# shellcheck disable=SC2016 # the ranks expand these
. "$TEST_SOURCE/tests/support/lib.sh"

expect_lines() {
    expect_equal "$(sort stdout)" "$(printf '%s\n' "$@")"
}

torchrun='echo $RANK/$WORLD_SIZE $LOCAL_RANK/$LOCAL_WORLD_SIZE $GROUP_RANK/$GROUP_WORLD_SIZE \
    $ROLE_NAME $ROLE_RANK/$ROLE_WORLD_SIZE ${PLAIT_HOST-none}'
expect_success plait run -np 2 sh -c "$torchrun"
expect_lines '0/2 0/2 0/1 rank 0/2 none' '1/2 1/2 0/1 rank 1/2 none'
RANK=9 expect_success plait run -n 5 --hosts 3 sh -c "$torchrun"
expect_lines '0/5 0/2 0/3 rank 0/5 host0' '1/5 1/2 0/3 rank 1/5 host0' \
    '2/5 0/2 1/3 rank 2/5 host1' '3/5 1/2 1/3 rank 3/5 host1' '4/5 0/1 2/3 rank 4/5 host2'
expect_success plait run -n 3 sh -c 'echo $MASTER_ADDR:$MASTER_PORT'
expect_equal "$(sort -u stdout | wc -l)" 1
expect_match stdout '^127\.0\.0\.1:[1-9][0-9]+$'

# PMIx tells the same story, also to a job inside a job.
probe=$TEST_BUILD/tests/runtime/cli/probe
expect_success plait run -n 1 sh -c 'plait run --hosts 2 -n 1 "$0" : -n 2 "$0"' "$probe"
expect_lines '0/3 local 0/2 node 0 host0 program 0' '1/3 local 1/2 node 0 host0 program 1' \
    '2/3 local 0/1 node 1 host1 program 1'

# Several programs. Options after a program's name are its own, and -x wins over all else.
A=outer expect_success plait run -x A=all -x MASTER_PORT=7 \
    -n 1 sh -c 'echo $RANK $A ${SECOND-unset} $MASTER_PORT "$@"' first -n 'two words' : \
    -n 2 -x 'SECOND=x=y z' sh -c 'echo $RANK $A $SECOND $#'
expect_lines '0 all unset 7 -n two words' '1 all x=y z 0' '2 all x=y z 0'

# The server listens on loopback alone.
expect_success plait run -n 1 sh -c 'echo $PMIX_SERVER_URI4'
expect_match stdout 'tcp4://127\.0\.0\.1:[0-9]+$'
if command -v ss >/dev/null; then
    expect_success plait run -n 1 sh -c 'ss -Hltnp | grep "pid=$PPID,"'
    expect_equal "$(awk '{print $4}' stdout | cut -d: -f1 | sort -u)" 127.0.0.1
fi

# Ranks get the command's descriptors and signal state, and none of the launcher's.
descriptors=$(ls /proc/self/fd 9</dev/null)
expect_success plait run -n 6 "$probe" : -n 1 sh -c 'ls /proc/self/fd >fds; exec "$0"' "$probe" \
    9</dev/null
expect_equal "$(cat fds)" "$descriptors"
# The low signals only: glibc keeps 32 and 33 for itself, and make leaves them ignored.
signal_masks=(sed -En 's/^(SigBlk|SigIgn):\t.{9}/\1 /p' /proc/self/status)
expect_success plait run -n 1 "${signal_masks[@]}"
expect_equal "$(cat stdout)" "$("${signal_masks[@]}")"
expect_success bash -c 'ulimit -Sn 40 && plait run -n 20 --label sh -c "ulimit -n"'
(($(awk 'END {print $NF}' stdout) > 60)) || fail 'the descriptor limit was not raised'

cpus_of_ranks() {
    expect_success "$@" sed -n 's/^Cpus_allowed_list:\s*//p' /proc/self/status
}
ours=$(sed -n 's/^Cpus_allowed_list:\s*//p' /proc/self/status)
processors=$(env -u OMP_NUM_THREADS nproc)

cpus_of_ranks plait run -n 2 --bind none
expect_lines "$ours" "$ours"
cpus_of_ranks plait run -n 1
expect_lines "$ours"
cpus_of_ranks plait run -n "$processors"
expect_equal "$(sort -u stdout | grep -cE '^[0-9]+$')" "$processors"
cpus_of_ranks plait run -n $((processors + 1))
expect_equal "$(sort -u stdout)" "$ours"
cpus_of_ranks plait run -n "$processors" --bind core
cores=$(sort -u stdout)
cpus_of_ranks plait run -n $((2 * processors)) --bind core
expect_equal "$(sort -u stdout)" "$cores"

last=${ours##*[,-]}
for policy in auto core; do
    cpus_of_ranks taskset -c "$last" plait run -n 2 --bind "$policy"
    expect_lines "$last" "$last"
done
