#!/bin/bash
# vm.sh COMMAND...: runs a command in an emulated guest that has Soft-RoCE devices, and returns its
# status, or 125 if the guest gave none. Needs root. The guest has no network card and sees this
# machine's files read-only. Of the environment, it gets only TEST_*. README.md has the options.
set -euo pipefail

cpus=${LAB_CPUS:-2} nodes=${LAB_NUMA_NODES:-1} nics=${LAB_NICS:-1}
subnets=(198.51.100 203.0.113)

kernel=$(bash "$(dirname "$0")/kernel.sh")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# The first process of the guest.
print_init() {
    cat <<'END'
#!/bin/busybox sh
/bin/busybox --install -s /bin
for module in /modules/*; do insmod "$module"; done
mount -t 9p -o ro,trans=virtio,version=9p2000.L,cache=loose,msize=512000 host /host
mount -t proc proc /host/proc
mount -t sysfs sysfs /host/sys
mount -t devtmpfs dev /host/dev
mkdir /host/dev/shm /host/dev/pts
mount -t devpts devpts /host/dev/pts
mount -t tmpfs shm /host/dev/shm
mount -t tmpfs run /host/run
ln -s /proc/self/fd /host/dev/fd
cp /job /host/run/job
stty -onlcr
chroot /host /bin/bash /run/job </host/dev/null
echo $? >/host/dev/ttyS1
stty -onlcr # waits until the console has drained
reboot -f
END
}

# What the guest runs among this machine's files.
print_job() {
    local nic name
    cat <<END
set -e
export PATH=/usr/sbin:/usr/bin:/sbin:/bin HOME=/run TMPDIR=/run/tmp TEST_SCRATCH=/run/tmp
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
export FI_UNIVERSE_SIZE=16 # else ofi_rxm asks for a larger completion queue than rxe has
export UCX_UD_VERBS_ETH_DGID_CHECK=n # else UCX's connections time out over rxe
mkdir /run/tmp
ulimit -l unlimited
echo guest >/proc/sys/kernel/hostname
printf '127.0.0.1 localhost\n${subnets[0]}.1 guest\n' >/run/hosts
mount --bind /run/hosts /etc/hosts
mount --bind /dev/null /proc/kallsyms # which libfabric reads twice, for seconds in emulation
ip link set lo up
END
    for ((nic = 0; nic < nics; nic++)); do
        echo "ip link add net$nic up mtu 4200 type dummy"
        echo "ip addr add ${subnets[nic]}.1/24 dev net$nic"
        echo "rdma link add rxe$nic type rxe netdev net$nic"
    done
    for name in "${!TEST_@}"; do
        [[ $name == TEST_SCRATCH ]] || echo "export $name=${!name@Q}"
    done
    echo "cd ${PWD@Q}"
    echo "exec ${*@Q}"
}

print_initrd() {
    local root=$work/root busybox
    busybox=$(command -v busybox)
    mkdir -p "$root"/{bin,host}
    cp "$busybox" "$root/bin"
    # Only busybox-static needs no libraries.
    ldd "$busybox" 2>/dev/null | grep -o '/[^ ]*' | xargs -r cp --parents -t "$root" || true
    cp -r "$kernel/modules" "$root"
    print_job "$@" >"$root/job"
    print_init >"$root/init"
    chmod +x "$root/init"
    (cd "$root" && find . | cpio --create --format=newc --quiet)
}

numa=()
for ((node = 0; node < nodes; node++)); do
    numa+=(-object "memory-backend-ram,id=m$node,size=2G"
        -numa "node,memdev=m$node,cpus=$((node * cpus / nodes))-$(((node + 1) * cpus / nodes - 1))")
done

print_initrd "$@" >"$work/initrd"
timeout --foreground "${TEST_TIME_LIMIT:-600}" unshare --net qemu-system-x86_64 \
    -accel tcg -cpu "${LAB_CPU_MODEL:-Nehalem}" -nodefaults -nic none -display none -no-reboot \
    -smp "$cpus,sockets=$nodes" -m "$((2 * nodes))G" "${numa[@]}" \
    -kernel "$kernel/vmlinuz" -initrd "$work/initrd" \
    -append 'console=ttyS0 quiet loglevel=3 panic=-1 mitigations=off' \
    -virtfs local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap \
    -serial stdio -serial "file:$work/status" </dev/null
status=$(tr -dc 0-9 <"$work/status")
exit "${status:-125}"
