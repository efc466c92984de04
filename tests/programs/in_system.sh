#!/bin/sh
# Runs a command as root of another system. Usage: in_system.sh ROOT SCRATCH COMMAND...
# Changes to ROOT go to SCRATCH/changes, and SCRATCH/shared appears as /mnt. The mounts, and the emulator that QEMU may
# name, exist only in namespaces of the command's own, which takes Linux 6.7. There is no network.
set -eu
if [ "$1" != --inside ]; then
    exec unshare --user --map-root-user --mount --net --pid --fork --kill-child "$0" --inside "$@"
fi
system=$2 scratch=$3 root=$3/root
shift 3
mkdir -p "$root" "$scratch/changes" "$scratch/work" "$scratch/shared" "$scratch/formats"
mount -t overlay overlay -o "userxattr,lowerdir=$system,upperdir=$scratch/changes,workdir=$scratch/work" "$root"
mount --rbind /dev "$root/dev"
mount -t proc proc "$root/proc"
mount --bind "$scratch/shared" "$root/mnt"
if [ -n "${QEMU:-}" ]; then
    mount -t binfmt_misc formats "$scratch/formats"
    # The start of a 64-bit ELF file for aarch64, and which of its bits count.
    start='\x7fELF\x02\x01\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x02\x00\xb7\x00'
    mask='\xff\xff\xff\xff\xff\xff\xff\x00\xff\xff\xff\xff\xff\xff\xff\xff\xfe\xff\xff\xff'
    printf '%s\n' ":aarch64:M::$start:$mask:$QEMU:F" > "$scratch/formats/register"
fi
# A Raspberry Pi 4's core.
exec env -i PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin HOME=/root XDG_RUNTIME_DIR=/tmp QEMU_CPU=cortex-a72 \
    "$(command -v chroot)" "$root" "$@"
