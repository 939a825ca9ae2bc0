# Cgroups for one test program, all beneath the one that this shell is in.

cgroups=()

cgroup_kind() {
	if [[ ! -f /sys/fs/cgroup/cgroup.controllers ]]; then
		echo v1
	elif [[ -d /run/systemd/system ]]; then
		echo systemd
	else
		echo none # without a manager, v2 gives no controller to a child of a shared group
	fi
}

own_cgroup() {
	local path mount root
	path=$(awk -F: -v controller="$1" '("," $2 ",") ~ ("," controller ",") { print $3 }' /proc/self/cgroup)
	read -r mount root < <(findmnt -nro TARGET,FSROOT -t "cgroup${2:-}" ${1:+-O "$1"}) || return 0
	echo "$mount/${path#"$root"}"
}

# On v2, this shell must be alone in a delegated scope.
make_cgroups() {
	local controller parent
	case $(cgroup_kind) in
	v1)
		for controller in memory pids cpu cpuacct freezer blkio; do
			parent=$(own_cgroup $controller)
			if [[ -w $parent && ! -d $parent/$1 ]]; then
				mkdir "$parent/$1"
				cgroups+=("$parent/$1")
			fi
		done
		;;
	systemd)
		scope=$(own_cgroup '' 2)
		mkdir "$scope/script" "$scope/$1"
		echo $$ >"$scope/script/cgroup.procs"
		for controller in $(<"$scope/cgroup.controllers"); do echo "+$controller" >"$scope/cgroup.subtree_control"; done
		cgroups=("$scope/$1")
		;;
	esac
}

# delegate_cgroups UID BECOME... gives them to a user. Under systemd that takes
# what a login would start: the user's own manager, which hands out scopes.
delegate_cgroups() {
	local id=$1 runtime=/run/user/$1
	shift
	if [[ $(cgroup_kind) == systemd ]]; then
		mkdir "$scope/manager"
		cgroups+=("$scope/manager")
		chown "$id" "$scope/cgroup.procs" # moving a process takes the common ancestor's
	fi
	((${#cgroups[@]} == 0)) || chown -R "$id:$id" "${cgroups[@]}"
	[[ $(cgroup_kind) == systemd ]] || return 0

	mount -t tmpfs -o mode=755 tmpfs /run/user
	install -d -o "$id" -g "$id" -m 700 "$runtime"
	(
		echo 0 >"$scope/manager/cgroup.procs"
		exec "$@" XDG_RUNTIME_DIR="$runtime" /lib/systemd/systemd --user --log-target=null
	) &
	local manager=$!
	disown
	until [[ -S $runtime/bus ]]; do
		kill -0 $manager || die "the test user's systemd did not start"
		sleep 0.05
	done
}

join_cgroups() {
	local cgroup
	for cgroup in "${cgroups[@]}"; do
		[[ $cgroup == */manager ]] || echo 0 >"$cgroup/cgroup.procs"
	done
}

remove_cgroups() {
	((${#cgroups[@]} > 0)) || return 0
	local attempt
	for attempt in {1..200}; do
		find "${cgroups[@]}" -name cgroup.procs -exec cat {} + 2>/dev/null | xargs -r kill -KILL 2>/dev/null || true
		# On v1, the frozen cannot even die.
		find "${cgroups[@]}" -name freezer.state -exec sh -c 'echo THAWED >"$0"' {} \; 2>/dev/null || true
		find "${cgroups[@]}" -depth -type d -delete 2>/dev/null || true
		[[ -n $(ls -d "${cgroups[@]}" 2>/dev/null) ]] || return 0
		sleep 0.05
	done
	echo "$0: cannot remove ${cgroups[*]} in $attempt attempts" >&2
}
