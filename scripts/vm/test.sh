#!/usr/bin/env bash
# Tests the native tier on what most machines have, systemd and cgroup v2, in an
# emulated one. RUN narrows the contract suite as "go test -run" does.
source "$(dirname "$0")/../lib.sh"

[[ $(uname -m) == x86_64 ]] || die "the guest is built from this machine's packages, which must be amd64's"
need qemu-system-x86=qemu-system-x86_64 mmdebstrap=mmdebstrap e2fsprogs=mkfs.ext4

image=.tools/vm-$(sha256sum scripts/vm/image.sh | cut -c-12)
if [[ ! -d $image ]]; then
	say "Building the guest's image, once"
	rm -rf .tools/vm-*
	mkdir -p .tools
	as_root scripts/vm/image.sh "$image"
fi

say "Building the programs"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
umask 022
mkdir "$work/payload"
export CGO_ENABLED=0 # the race detector is too slow under emulation
go build -trimpath -o "$work/payload/" ./cmd/...
go test -trimpath -c -o "$work/payload/" ./internal/driver/native
scripts/tool.sh runsc
install -m 755 .tools/bin/runsc scripts/vm/{guest,limits,power}.sh "$work/payload"
echo "${RUN:-}" >"$work/payload/pattern"
mkfs.ext4 -qF -d "$work/payload" "$work/payload.ext4" 512M >/dev/null

kernel_options=(
	root=/dev/vda rw console=ttyS0 quiet panic=-1 mitigations=off
	# An emulated guest can hang while it measures its clock.
	"tsc_early_khz=$(awk '/^cpu MHz/ { printf "%d", $4 * 1000; exit }' /proc/cpuinfo)" tsc=reliable no_timer_check
	systemd.wants=systemd-logind.service systemd.wants=systemd-user-sessions.service
	"systemd.run=\"/bin/sh -c 'mount /dev/vdb /opt && /opt/guest.sh >/dev/ttyS1 2>&1'\""
	systemd.run_success_action=poweroff-immediate systemd.run_failure_action=poweroff-immediate
)

boot() {
	timeout --foreground 30m qemu-system-x86_64 -nodefaults -no-reboot -display none -nic none \
		-accel tcg -cpu max -smp 2 -m 2G \
		-kernel "$image/kernel" -initrd "$image/initrd" -append "${kernel_options[*]}" \
		-drive "file=$image/root.ext4,format=raw,if=virtio,snapshot=on" \
		-drive "file=$work/payload.ext4,format=raw,if=virtio" \
		-serial "file:$work/console" -serial stdio </dev/null | sed -u 's/\r$//' | tee -a "$work/output" || true
}

fail() {
	say "The end of the guest's console"
	tail -n 30 "$work/console"
	die "$1"
}

say "Booting"
boot
grep -qx 'Everything passed.' "$work/output" || fail "the guest's tests failed"

say "Booting after the power cut"
boot
sum=$(sed -n 's/^before the cut: //p' "$work/output")
[[ -n $sum && $(grep -cF ": $sum" "$work/output") == 3 ]] || fail "the named snapshot did not survive the power cut"
say "The named snapshot survived"
