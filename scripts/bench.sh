#!/usr/bin/env bash
# Runs the benchmarks as root, on the programs in bin. Arguments go to ./bench.
source "$(dirname "$0")/lib.sh"

need runc=runc
scripts/tool.sh runsc
PATH=$PWD/bin:$PATH
if ((EUID == 0)); then
	exec go run ./bench "$@"
fi
# Only the program is root's, so that Go's caches stay the caller's.
exec go run -exec "sudo env 'PATH=$PATH'" ./bench "$@"
