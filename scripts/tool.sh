#!/usr/bin/env bash
# Builds the pinned version of a Go tool into .tools/bin, unless it is there.
source "$(dirname "$0")/lib.sh"

case $1 in
runsc) package=$(sed -n 's/^const RunscPackage = "\(.*\)"$/\1/p' api/*.go) ;;
golangci-lint) package=github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0 ;;
*) die "there is no tool $1" ;;
esac

installed=$(go version -m ".tools/bin/$1" 2>/dev/null | awk '$1 == "mod" { print $3 }') || true
if [[ $installed != "${package#*@}" ]]; then
	say "Building $package, which takes some minutes, once"
	CGO_ENABLED=0 GOBIN=$PWD/.tools/bin go install "$package"
fi
