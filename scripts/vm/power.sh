#!/bin/bash
# Runs in the guest, as root, on the one disk that outlasts a boot. "power.sh cut"
# takes a named snapshot and cuts the power; "power.sh restore" follows that.
set -eu
export FUMEHOOD_HOME=/opt/state PATH=/opt:$PATH
sums='find . -type f | sort | xargs cat | sha256sum'

if [[ $1 == cut ]]; then
	touch /opt/was-cut
	sync
	fumehood create --name box >/dev/null
	fumehood exec box -- sh -c 'mkdir d; for i in $(seq 200); do seq $i 9999 >d/$i; done'
	echo "before the cut: $(fumehood exec box -- sh -c "$sums")"
	fumehood snapshot box --name kept
	fumehood exec box -- sh -c 'rm d/1*; seq 100000 >d/2'
	echo lost >/opt/unsynced
	stty -F /dev/ttyS1 sane # this waits until all output has left
	echo b >/proc/sysrq-trigger
fi

if [[ -s /opt/unsynced ]]; then
	echo "FAIL  the cut lost nothing, so it proves nothing"
	exit 1
fi
fumehood rollback box kept
fumehood start box
echo "after a rollback: $(fumehood exec box -- sh -c "$sums")"
echo "after a create: $(fumehood run --image snapshot:kept -- sh -c "$sums")"
