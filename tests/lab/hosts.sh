#!/bin/bash
# hosts.sh COMMAND...: runs a command on h1 of a cluster of hosts, and returns its status. Needs root.
# Each host has its own network, name, IPC, /dev/shm and $TMPDIR. The cluster lives in namespaces of
# its own, so the kernel removes all of it when the command ends. README.md has the addresses.
set -eu

hosts=${LAB_HOSTS:-3} nics=${LAB_NICS:-1}
subnets=(198.51.100 203.0.113)
switches=(switch switch1)

if (($$ != 1)); then
    exec unshare --net --mount --pid --fork --kill-child --mount-proc bash "$0" "$@"
fi

# plug HOST-NUMBER NIC-NUMBER: the port on the switch is named after the host.
plug() {
    local host=h$1 nic=net$2
    ip -n "${switches[$2]}" link add "$host" up master br0 type veth peer name "$nic" netns "$host"
    ip -n "$host" -batch - <<END
link set $nic addrgenmode none
addr add ${subnets[$2]}.$1/24 dev $nic
link set $nic up
END
}

# await_link NAMESPACE INTERFACE: the kernel takes up to a second to note that a link has come up.
await_link() {
    until ip -n "$1" link show "$2" | grep 'state UP' >/dev/null; do
        sleep 0.02
    done
}

# A sleeping process holds the host's namespaces. `ip netns exec` also gives it its own /sys.
boot() {
    ip netns exec "$1" unshare --uts --ipc sh -ec "
        ip link set lo up
        hostname $1
        mount -t tmpfs tmpfs /dev/shm
        mount -t tmpfs tmpfs /run/tmp
        echo \$\$ >/run/$1.pid
        exec sleep infinity" &
    until [[ -s /run/$1.pid ]]; do
        kill -0 $!
        sleep 0.01
    done
}

mount -t tmpfs -o mode=755 tmpfs /run
mkdir /run/bin /run/tmp
echo '127.0.0.1 localhost' >/run/hosts
mount --bind /run/hosts /etc/hosts

for switch in "${switches[@]:0:nics}"; do
    ip netns add "$switch"
    ip -n "$switch" link add br0 up type bridge
done
for ((i = 1; i <= hosts; i++)); do
    echo "${subnets[0]}.$i h$i" >>/run/hosts
    echo "h$i slots=2" >>/run/hostfile
    ip netns add "h$i"
    for ((nic = 0; nic < nics; nic++)); do
        plug "$i" "$nic"
    done
    boot "h$i"
done
for ((i = 1; i <= hosts; i++)); do
    for ((nic = 0; nic < nics; nic++)); do
        await_link "h$i" "net$nic"
        await_link "${switches[nic]}" "h$i"
    done
done

# Like ssh, `on` joins its arguments and gives them to a shell. mpirun relies on that.
cat >/run/bin/on <<'END'
#!/bin/sh
host=$1
shift
exec nsenter -t "$(cat "/run/$host.pid")" --net --uts --ipc --mount --wdns="$PWD" sh -c "$*"
END
chmod +x /run/bin/on

# On Debian, plain mpirun may be MPICH's.
if open_mpi=$(command -v mpirun.openmpi); then
    ln -s "$open_mpi" /run/bin/mpirun
fi

# What keeps other tests on loopback would keep these hosts apart, and no traffic can leave here.
unset PLAIT_INTERFACE UCX_TLS OMPI_MCA_btl
export OMPI_MCA_oob_tcp_if_include=net0
export OMPI_MCA_plm_rsh_agent=/run/bin/on OMPI_MCA_orte_default_hostfile=/run/hostfile
# Every host would bind its first rank to the same core.
export OMPI_MCA_hwloc_base_binding_policy=none
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
# Or ending a failed job takes seconds.
export OMPI_MCA_odls_base_sigkill_timeout=0
LAB_HOST_NAMES=$(seq -s ' ' -f h%g "$hosts")
export LAB_HOST_NAMES PATH=/run/bin:$PATH TMPDIR=/run/tmp
nsenter -t "$(</run/h1.pid)" --net --uts --ipc --mount --wdns="$PWD" "$@"
