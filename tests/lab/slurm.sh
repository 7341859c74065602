#!/bin/bash
# slurm.sh COMMAND...: runs a command beside a one-node Slurm cluster, and returns its status.
# Needs root. The cluster lives in namespaces of its own, with loopback as its only network, so the
# kernel removes all of it when the command ends.
set -eu

if (($$ != 1)); then
    exec unshare --net --uts --ipc --mount --pid --fork --kill-child --mount-proc bash "$0" "$@"
fi

mount -t tmpfs -o mode=755 tmpfs /run
mount -t tmpfs tmpfs /dev/shm
ip link set lo up
ip addr add 127.0.0.2/8 dev lo # with only 127.0.0.1, Slurm's calls to getaddrinfo fail
hostname node1
echo '127.0.0.1 localhost node1' >/run/hosts
mount --bind /run/hosts /etc/hosts

dir=/run/slurm
mkdir -p "$dir"/{state,spool,tmp} /run/munge
export SLURM_CONF=$dir/slurm.conf TMPDIR=$dir/tmp
cat >"$SLURM_CONF" <<END
ClusterName=test
SlurmctldHost=node1
SlurmUser=root
StateSaveLocation=$dir/state
SlurmdSpoolDir=$dir/spool
TmpFS=$dir/tmp
ProctrackType=proctrack/linuxproc
MailProg=/bin/true
SchedulerParameters=batch_sched_delay=0
NodeName=node1 CPUs=1
PartitionName=all Nodes=ALL Default=YES OverSubscribe=FORCE:4
END

mungekey --create --keyfile="$dir/munge.key"
munged --key-file="$dir/munge.key" --log-file="$dir/munged.log" --seed-file="$dir/munged.seed"
slurmctld -D >"$dir/slurmctld.log" 2>&1 &
slurmd -D >"$dir/slurmd.log" 2>&1 &
until [[ $(sinfo --noheader --format=%t 2>/dev/null) == idle ]]; do
    if ((SECONDS > 60)); then
        echo 'Slurm did not start:' >&2
        tail "$dir"/*.log >&2
        exit 1
    fi
    sleep 0.1
done
"$@"
