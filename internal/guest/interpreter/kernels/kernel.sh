# The Bash kernel. The protocol is described in ../kernel.go. Cells share this
# shell, so its own names start with two underscores.
#
# A cell is sourced, by way of the file "cell". That keeps its declarations global,
# as a function would not, and lets a trap return from it.

__cell=${BASH_SOURCE[0]%/*}/cell
__options=
declare -A __before_lending=()
BASH_ARGV0=bash
shopt -s expand_aliases

__say() { builtin printf '\n%s\n' "$@" >&3; }

# __unwind has each function of the cell return before its next command, and then the cell.
__unwind() {
	__stopped=$1
	trap '[[ " ${BASH_SOURCE[*]} " != *" $__cell "* ]] || return "$__stopped"' DEBUG
}

# Under "set -e" a failure ends the cell, and not the shell with its variables.
__on_error() {
	if [[ $- == *e* && $BASHPID == "$$" && ${#BASH_SOURCE[@]} -gt 2 ]]; then
		set +e
		__errexit=e
		__unwind "$1"
	fi
}

__begin() {
	__stopped= __errexit=
	set -ET
	trap '__on_error $?' ERR
	trap '__unwind 130' INT
	__say begin
}

# __end puts aside the options that would trace or end the kernel, for the next cell to take up.
__end() {
	local status=${__stopped:-$1} kept=${-//[^eux]/}$__errexit name
	set +eux
	trap : INT
	trap - DEBUG ERR
	__options=${kept:+set -$kept; }
	for name in "${!__before_lending[@]}"; do
		unset -v -- "$name"
		[[ ${__before_lending[$name]} ]] && export -- "$name${__before_lending[$name]}"
	done
	__before_lending=()
	if [[ $__stopped == 130 ]]; then
		__say '{"error": {"name": "KeyboardInterrupt", "traceback": "KeyboardInterrupt\n"}}' end
	elif ((status != 0)); then
		__say '{"error": {"name": "ExitStatus", "value": "'"$status"'", "traceback": "exit status '"$status"'\n"}}' end
	else
		__say end
	fi
}

trap : INT
__say end
while IFS= TMOUT= read -r -d '' -u 3 __verb && IFS= TMOUT= read -r -d '' -u 3 __code; do
	if [[ $__verb != run ]]; then
		__name=${__code%%=*}
		[[ $__name == [A-Za-z_]*([A-Za-z0-9_]) ]] || continue # a shell can have no other variable
	fi
	case $__verb in
	set) export -- "$__code" ;;
	unset) unset -v -- "$__code" ;;
	lend)
		__before_lending[$__name]=${!__name+=${!__name}}
		export -- "$__code"
		;;
	run)
		__begin
		for __once in 1; do source "$__cell" 3<&-; done # a stray "break" leaves only this loop
		{ __end $?; } 2>/dev/null
		;;
	esac
done
