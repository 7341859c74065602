#!/bin/bash
# slurm.sh COMMAND...: runs a command beside a Slurm cluster, and returns its status. Needs root.
# Within hosts.sh, each host is a node. Otherwise there is one node, in namespaces of its own and
# with loopback as its only network. Either way the kernel removes all of it when the command ends.
set -eu

make_one_node() {
    mount -t tmpfs -o mode=755 tmpfs /run
    mount -t tmpfs tmpfs /dev/shm
    ip link set lo up
    ip addr add 127.0.0.2/8 dev lo # with only 127.0.0.1, Slurm's calls to getaddrinfo fail
    hostname node1
    echo '127.0.0.1 localhost node1' >/run/hosts
    mount --bind /run/hosts /etc/hosts
}

if [[ -n ${LAB_HOST_NAMES-} ]]; then
    read -ra nodes <<<"$LAB_HOST_NAMES"
elif (($$ != 1)); then
    exec unshare --net --uts --ipc --mount --pid --fork --kill-child --mount-proc bash "$0" "$@"
else
    make_one_node
    nodes=(node1)
fi

dir=/run/slurm
mkdir -p "$dir/state" "${nodes[@]/#/$dir/spool/}" /run/tmp /run/munge
export SLURM_CONF=$dir/slurm.conf TMPDIR=/run/tmp
cat >"$SLURM_CONF" <<END
ClusterName=test
SlurmctldHost=${nodes[0]}
SlurmUser=root
StateSaveLocation=$dir/state
SlurmdSpoolDir=$dir/spool/%n
SlurmdPidFile=$dir/%n.pid
TmpFS=$TMPDIR
ProctrackType=proctrack/linuxproc
MailProg=/bin/true
SchedulerParameters=batch_sched_delay=0
$(printf 'NodeName=%s CPUs=1\n' "${nodes[@]}")
PartitionName=all Nodes=ALL Default=YES OverSubscribe=FORCE:4
END
# Nothing here uses cgroups. Left to find out their version, slurmd needs them mounted.
echo CgroupPlugin=cgroup/v1 >"$dir/cgroup.conf"

mungekey --create --keyfile="$dir/munge.key"
munged --key-file="$dir/munge.key" --log-file="$dir/munged.log" --seed-file="$dir/munged.seed"
slurmctld -D >"$dir/slurmctld.log" 2>&1 &
slurmd -D >"$dir/slurmd.log" 2>&1 &
for node in "${nodes[@]:1}"; do
    on "$node" slurmd -D >"$dir/slurmd-$node.log" 2>&1 &
done
until [[ $(sinfo --noheader --format=%t 2>/dev/null) == idle ]]; do
    if ((SECONDS > 60)); then
        echo 'Slurm did not start:' >&2
        tail "$dir"/*.log >&2
        exit 1
    fi
    sleep 0.1
done
"$@"
