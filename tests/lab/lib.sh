# shellcheck shell=bash
# What a test sources to run in one of the labs. See README.md in this folder.
. "$TEST_SOURCE/tests/support/lib.sh"

PATH=$PATH:/usr/sbin:/sbin

need_namespaces() {
    need ip unshare nsenter
    ((EUID == 0)) || skip 'namespaces need root'
    unshare --net --uts --ipc --mount --pid --fork --mount-proc true ||
        skip 'namespaces are not allowed here'
}

need_hosts() {
    need_namespaces
    unshare --net sh -c 'ip link add br0 type bridge && ip link add type veth' ||
        skip 'this kernel has no bridge or no veth devices'
    [[ $(mpirun.openmpi --version 2>/dev/null || mpirun --version) =~ Open\ ?(MPI|RTE) ]] ||
        skip "Open MPI's mpirun is not installed"
}

need_slurm() {
    need slurmctld slurmd srun munged
    need_namespaces
}

need_vm() {
    [[ $(uname -m) == x86_64 ]] || skip "the guest runs this machine's programs, and is x86-64"
    need qemu-system-x86_64 busybox cpio depmod rdma
    [[ -e /etc/libibverbs.d/rxe.driver ]] || skip "libibverbs' rxe provider is not installed"
    need_namespaces
    capture bash "$TEST_SOURCE/tests/lab/kernel.sh"
    ((status == 0)) || skip "there is no kernel for the guest: $(tail -n 1 stderr)"
}

# enter hosts|slurm|vm: starts this script again inside that lab, where the call just returns.
enter() {
    [[ " ${TEST_LABS-} " != *" $1 "* ]] || return 0
    "need_$1"
    export TEST_LABS="${TEST_LABS-} $1"
    # make names the script from the top of the build.
    exec bash "$TEST_SOURCE/tests/lab/$1.sh" bash "$(cd "$TEST_BUILD" && realpath "$0")"
}

# need_backends NAME...: skips the test unless these modules were built.
need_backends() {
    local name
    for name; do
        [[ -e $TEST_BUILD/plait-$name.la ]] || skip "plait was configured without the $name backend"
    done
}
