#!/bin/bash
# Runs in the guest, as a service, with the programs and tests in /opt.
set -u

if [[ -e /opt/was-cut ]]; then
	/opt/power.sh restore
	exec stty -F /dev/ttyS1 sane
fi

# Weights count only on a disk that is shared out. The cost model does that, and
# here it makes one disk slow enough for two emulated readers to compete for it.
head -c 16M /dev/zero >/opt/contested
sync
disk=$(</sys/block/vdb/dev)
echo "$disk ctrl=user model=linear rbps=100000000 rseqiops=200 rrandiops=200" >/sys/fs/cgroup/io.cost.model
cp /opt/fumehood* /opt/runsc /opt/native.test /opt/limits.sh /usr/local/bin
echo "$disk ctrl=user enable=1 min=100 max=100" >/sys/fs/cgroup/io.cost.qos

echo "Linux $(uname -r), $(systemctl --version | sed 1q), $(stat -fc %T /sys/fs/cgroup)"
failed=()

# log_in USER COMMAND goes through PAM and logind, as ssh and a desktop do.
log_in() {
	printf '\n== As %s: %s\n' "$1" "$2"
	runuser --login "$1" --command "$2" | sed -u '/^=== /d'
	((PIPESTATUS[0] == 0)) || failed+=("as $1: $2")
}

for who in root tester; do
	log_in $who limits.sh
	log_in $who "FUMEHOOD_TEST_BIN=/usr/local/bin native.test -test.v -test.run='$(</opt/pattern)'"
done

echo
if ((${#failed[@]} == 0)); then echo "Everything passed."; else printf 'Failed %s\n' "${failed[@]}"; fi
/opt/power.sh cut
stty -F /dev/ttyS1 sane # this waits until all output has left
