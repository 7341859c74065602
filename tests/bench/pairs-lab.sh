#!/bin/bash
# Between real hosts, `plait bench pairs` names a slow NIC and goes on past a cut link, and
# `plait info --paths` names the pair that is cut.
. "$TEST_SOURCE/tests/bench/lib.sh"
. "$TEST_SOURCE/tests/lab/lib.sh"
need jq tc nft
need_backends ofi
LAB_NICS=2 enter hosts

job=(mpirun -n 3 --map-by node -x 'PLAIT_INTERFACE=net0,net1' -x PLAIT_PORTS=7000-7099
    -x PLAIT_TIMEOUT=2 "$TEST_BUILD/plait")
# After a failure, mpirun would pause between its signals.
export OMPI_MCA_odls_base_sigkill_timeout=0

# What h3 receives on its second NIC comes at 1 MB/s.
tc -n switch1 qdisc add dev h3 root tbf rate 8mbit burst 4kb limit 1mb ||
    skip 'this kernel cannot shape traffic'
# The cut is on the NIC that carries rank 0's orders, and between it and a member. mpirun needs
# that link too, so only plait's ports are cut.
ip netns exec switch nft -f - <<'END' || skip 'this kernel cannot filter on a bridge'
table bridge cut {
    chain forward {
        type filter hook forward priority 0
        iifname { h1, h2 } oifname { h1, h2 } tcp sport 7000-7099 drop
        iifname { h1, h2 } oifname { h1, h2 } tcp dport 7000-7099 drop
    }
}
END

expect_failure "${job[@]}" bench pairs --time 2ms --timeout 2 --save record.json
expect_match stdout '^silent: h1 net0 to h2 net0: '
expect_equal "$(findings record.json)" 'silent pair h1 net0 h2 net0'
expect_json record.json '[.links[] | select(.bytes_per_second)] | length == 10'
expect_json record.json 'all(.links[] | select(.path); .path.lanes == [{device: .from_nic, peer_device: .to_nic}])'
expect_match stdout '^warning: h3 net1: unusually low bandwidth in [2-4] of 4 results'

expect_failure "${job[@]}" info --paths
expect_match stdout '^ofi \(.*\) on net0 and net1: 2 pairs$'
expect_match stdout '^    between h3 and h\[1-2\]$'
expect_match stdout '^unreachable: 1 pair$'
expect_match stdout '^    between h1 and h2: .'
