#!/usr/bin/env bash
# isolate.sh ROLE PROGRAM [ARG...] runs a test program in network and mount
# namespaces and a cgroup of its own, and kills whatever it leaves. The roles:
#
#   root
#   user           a plain user with a subuid range and a delegated cgroup
#   unprivileged   a plain user with neither
#
# The user exists only in that mount namespace, so the machine is not changed.
# With KEEP_NETWORK set, the program has the machine's network.
workdir=$PWD
self=$(realpath "$0")
source "$(dirname "$self")/lib.sh"
source scripts/cgroup.sh
role=$1 program=$2
name=fumehood-test id=59999 first_subid=1500000000

if [[ -z ${ISOLATED:-} ]]; then
	enter=(env "PATH=$PATH" ISOLATED=1 unshare --mount --propagation private)
	[[ -n ${KEEP_NETWORK:-} ]] || enter+=(--net)
	if [[ $(cgroup_kind) == systemd ]]; then
		enter=(systemd-run --quiet --scope --collect -p Delegate=yes -p TasksMax=infinity "${enter[@]}")
	fi
	if ((EUID != 0)); then
		enter=(sudo --preserve-env=FUMEHOOD_TEST_BIN,FUMEHOOD_TEST_TIER,GORACE,GOMODCACHE,GOFLAGS,KEEP_NETWORK "${enter[@]}")
	fi
	cd "$workdir"
	exec "${enter[@]}" "$self" "$@"
fi
unset ISOLATED
shift 2

# add_line shows a file of /etc with one more line.
add_line() {
	{ cat "/etc/$1" && echo "$2"; } >"$scratch/$1"
	mount --bind "$scratch/$1" "/etc/$1"
}

make_user() {
	install -d -o $id -g $id -m 700 "$scratch/home"
	add_line passwd "$name:x:$id:$id::$scratch/home:/bin/bash"
	add_line group "$name:x:$id:"
	if [[ $role == user ]]; then
		add_line subuid "$name:$first_subid:65536"
		add_line subgid "$name:$first_subid:65536"
	else
		# As on WSL, where a mount beneath /usr keeps it from being an overlay's layer.
		mount -t tmpfs -o mode=755 beneath /usr/local/src
		touch /usr/local/src/private
	fi
	# The program and its package may be where only the caller can reach them.
	install -m 755 "$program" "$scratch"
	program=$scratch/${program##*/}
	mkdir "$scratch/source"
	mount --bind -o ro . "$scratch/source"
	workdir=$scratch/source/$(realpath --relative-to=. "$workdir")
	become=(
		setpriv --reuid=$id --regid=$id --clear-groups
		env -i HOME="$scratch/home" USER=$name LOGNAME=$name "PATH=/usr/local/go/bin:/usr/local/bin:/usr/bin:/bin"
		FUMEHOOD_TEST_BIN="${FUMEHOOD_TEST_BIN:-}" FUMEHOOD_TEST_TIER="${FUMEHOOD_TEST_TIER:-}" GORACE="${GORACE:-}"
	)
}

# Ubuntu keeps user namespaces from programs that have no profile.
allow_user_namespaces() {
	[[ $(cat /proc/sys/kernel/apparmor_restrict_unprivileged_userns 2>/dev/null) == 1 ]] || return 0
	echo "abi <abi/4.0>, profile $name-$$ flags=(unconfined) { userns, }" >"$scratch/profile"
	apparmor_parser --skip-cache --add "$scratch/profile"
	become=(aa-exec -p "$name-$$" -- "${become[@]}")
}

clean_up() {
	remove_cgroups
	if [[ -f $scratch/profile ]]; then apparmor_parser --remove "$scratch/profile"; fi
	if [[ -d $scratch/source ]]; then umount --lazy "$scratch/source" && rmdir "$scratch/source"; fi
	rm -rf --one-file-system "$scratch"
}

umask 022
[[ -n ${KEEP_NETWORK:-} ]] || ip link set lo up
scratch=$(public_folder)
trap clean_up EXIT
make_cgroups "$name-$$"
become=()
if [[ $role != root ]]; then
	make_user
	allow_user_namespaces
fi
if [[ $role == user ]]; then delegate_cgroups $id "${become[@]}"; fi

(
	join_cgroups
	cd "$workdir"
	exec "${become[@]}" "$program" "$@"
) &
wait $! # unlike a command in the foreground, this lets a signal reach clean_up at once
