#!/bin/bash
# kernel.sh: prints the folder that holds the guest's kernel and modules. The first call takes them
# from Debian's package, which it downloads but does not install. Says why if it cannot.
set -euo pipefail

modules=(virtio_pci 9pnet_virtio 9p dummy crc32_generic rdma_rxe rdma_ucm)
cache=${LAB_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/plait}
# The name changes with the list, so a cache never lacks a module.
kernel=$cache/kernel-$(cksum <<<"${modules[*]}" | cut -d ' ' -f 1)

die() {
    echo "$*" >&2
    exit 1
}

# Unpacks the package into the current folder, and sets $version.
download() {
    local package
    package=$(apt-cache depends linux-image-amd64 2>/dev/null | awk '$1 == "Depends:" { print $2 }') || true
    [[ -n $package ]] || die "apt does not know Debian's linux-image-amd64"
    timeout --kill-after=5 "${LAB_DOWNLOAD_LIMIT:-90}" apt-get download "$package" </dev/null >&2 ||
        die "could not download $package; apt-get update may help"
    dpkg-deb --extract "$package"_*.deb .
    version=${package#linux-image-}
}

# Keeps the 20 or so modules that the guest loads, named so that they sort in the order of loading.
select_modules() {
    local module number=100
    depmod --basedir "$PWD" "$version"
    modprobe --dirname "$PWD" --set-version "$version" --show-depends --all "${modules[@]}" |
        awk '$1 == "insmod" && !seen[$2]++ { print $2 }' |
        while read -r module; do
            cp "$module" "$1/$((number++))-${module##*/}"
        done
}

fetch() {
    work=$(mktemp -d "$cache/partial.XXXXXX")
    trap 'rm -rf "$work"' EXIT
    cd "$work"
    download
    mkdir -p kept/modules
    select_modules kept/modules
    mv "boot/vmlinuz-$version" kept/vmlinuz
    # Of two that fetch at once, the second finds the name taken.
    mv --no-target-directory kept "$kernel" 2>/dev/null || [[ -d $kernel ]]
}

mkdir -p "$cache"
[[ -d $kernel ]] || fetch
echo "$kernel"
