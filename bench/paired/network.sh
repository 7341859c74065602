#!/bin/bash
# The network's targets. paired.sh starts this in a network namespace of its own:
#
#     network.sh BUILD_DIR RESULTS_DIR CORE,CORE [--rounds N] [--shorten N]
#
# It adds an entry for each round, and for each run against an MPI, to RESULTS_DIR/network.json.
set -euo pipefail
shopt -s inherit_errexit

# Each run lasts under half a second, so that a round seldom straddles a change in the machine's speed.
readonly small=8 small_iterations=20000 large=1048576 large_iterations=500 window=32
readonly ofi_port=47592 ucx_port=13337 run_limit=60

die() {
    echo "paired.sh: $*" >&2
    exit 1
}

build=$1 results=$2 cores=$3 rounds=7 shorten=1
client_core=${cores%,*} server_core=${cores#*,}
for ((i = 4; i <= $#; i += 2)); do
    option=("${@:i:2}" '')
    [[ ${option[0]} =~ ^--(rounds|shorten)$ && ${option[1]} =~ ^[1-9][0-9]{0,2}$ ]] ||
        die "network takes --rounds N and --shorten N, each from 1 to 999; not '${*:i:2}'"
    printf -v "${option[0]#--}" %s "${option[1]}"
done

ip link set lo up
export PLAIT_INTERFACE=lo UCX_TLS=tcp UCX_NET_DEVICES=lo
: >"$results/network.json"

record() {
    jq --null-input --compact-output "$@" >>"$results/network.json"
}

# can_measure BACKEND TOOL PACKAGE
can_measure() {
    local reason

    reason=$("$build/plait" info --json |
        jq --raw-output --arg name "$1" '.transports[] | select(.name == $name and (.usable | not)).detail')
    command -v "$2" >/dev/null || reason="$2 is missing; install $3"
    [ -n "$reason" ] || return 0
    # shellcheck disable=SC2016 # jq's own variables
    record --arg skipped "$1: $reason" '{$skipped}'
    return 1
}

# serve PORT COMMAND...: starts a tool's server, and waits until it listens.
serve() {
    timeout "$run_limit" taskset -c "$server_core" "${@:2}" >/dev/null &
    until [ -n "$(ss --no-header --listening --tcp sport "$1")" ]; do
        kill -0 $! 2>/dev/null || die "'${*:2}' ended before it listened"
        sleep 0.01
    done
}

client() {
    timeout "$run_limit" taskset -c "$client_core" "$@" | tail -n 1
}

# Each of these takes PATTERN BYTES ITERATIONS, and prints the seconds for one transfer.

time_plait() {
    local program=("$build/bench/paired/transfers" "$@" "$window")

    timeout "$run_limit" "$build/plait" run --bind none -n 1 taskset -c "$client_core" "${program[@]}" \
        : -n 1 taskset -c "$server_core" "${program[@]}" |
        jq --exit-status 'if .path.transport == env.PLAIT_TRANSPORT and
                             .path.provider == (env.PLAIT_PROVIDER // .path.provider)
                          then .seconds else error("plait took another path: \(.path)") end'
}

run_fi_pingpong() {
    local command=(fi_pingpong -p "$PLAIT_PROVIDER" -e rdm -d lo -S "$1" -I "$2")

    serve "$ofi_port" "${command[@]}" -B "$ofi_port"
    client "${command[@]}" -P "$ofi_port" 127.0.0.1 | awk '{ print $7 * 1e-6 }'
    wait $!
}

# fi_pingpong has no warm-up, and times its connection too. That is taken off, in its favour.
time_fi_pingpong() {
    run_fi_pingpong "$2" "$3" | jq "[. - $connecting / $3, 1e-9] | max"
}

time_ucx_perftest() {
    local test=(-t tag_lat)

    [ "$1" = pingpong ] || test=(-t tag_bw -O "$window")
    serve "$ucx_port" ucx_perftest -p "$ucx_port"
    client ucx_perftest 127.0.0.1 -p "$ucx_port" "${test[@]}" -s "$2" -n "$3" -w $((1 + $3 / 10)) -f -v |
        awk -F, '{ print $4 * 1e-6 }'
    wait $!
}

# compare TITLE TOOL PATTERN BYTES ITERATIONS: the two take turns to go first.
compare() {
    local title=$1 tool=$2 bytes=$4 arguments=("$3" "$4" $((($5 + shorten - 1) / shorten))) round peer plait

    for ((round = 0; round < rounds; round++)); do
        ((round % 2)) || peer=$("time_$tool" "${arguments[@]}")
        plait=$(time_plait "${arguments[@]}")
        ((round % 2 == 0)) || peer=$("time_$tool" "${arguments[@]}")
        echo "$title, $bytes B: $tool $peer s, plait $plait s"
        # shellcheck disable=SC2016
        record --arg title "$title" --arg tool "$tool" --argjson bytes "$bytes" \
            --argjson peer "$peer" --argjson plait "$plait" '{$title, $tool, $bytes, $peer, $plait}'
    done
}

compare_ofi() {
    local -x PLAIT_TRANSPORT=ofi PLAIT_PROVIDER=$1
    local connecting try

    connecting=$(for ((try = 0; try < 3 && try < rounds; try++)); do
        run_fi_pingpong "$small" 1
    done | jq --slurp 'sort | .[length / 2 | floor]')
    compare "ofi, $1" fi_pingpong pingpong "$small" "$small_iterations"
    compare "ofi, $1" fi_pingpong pingpong "$large" "$large_iterations"
}

compare_ucx() {
    local -x PLAIT_TRANSPORT=ucx

    compare 'ucx, tcp' ucx_perftest pingpong "$small" "$small_iterations"
    compare 'ucx, tcp' ucx_perftest stream "$large" $((2 * large_iterations))
}

# compare_allreduce NAME PML: plait takes the way that it would choose between hosts without RDMA.
compare_allreduce() {
    local saved=$results/$1-tcp.json

    PLAIT_TRANSPORT=ofi OMPI_MCA_pml=$2 OMPI_MCA_btl=self,tcp OMPI_MCA_btl_tcp_if_include=lo \
        OMPI_MCA_pml_ucx_tls=any OMPI_MCA_pml_ucx_devices=any UCX_TLS=self,tcp \
        timeout "$run_limit" taskset -c "$cores" "$build/plait" bench allreduce --sizes 8,1MiB \
        --time $((2000 / shorten))ms --against mpi --save "$saved"
    # shellcheck disable=SC2016
    record --slurpfile record "$saved" --arg pml "$2" '{allreduce: $record[0], $pml}'
}

if can_measure ofi fi_pingpong libfabric-bin; then
    compare_ofi net
    compare_ofi 'tcp;ofi_rxm'
    compare_allreduce first ob1
    if [ -n "${SECOND_MPI:-}" ]; then
        for pml in ob1 ucx; do
            PATH=$SECOND_MPI/bin:$PATH LD_LIBRARY_PATH=$SECOND_MPI/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} \
                compare_allreduce "second-$pml" "$pml"
        done
    fi
fi
if can_measure ucx ucx_perftest ucx-utils; then
    compare_ucx
fi
