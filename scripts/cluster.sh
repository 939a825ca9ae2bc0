#!/usr/bin/env bash
# Runs the tests that need other servers, which they start on loopback: those of
# e2e with the build tag "cluster". RUN narrows them as "go test -run" does.
source "$(dirname "$0")/lib.sh"

weed_release=4.18
weed_module=github.com/seaweedfs/seaweedfs@v0.0.0-20261109003541-7506e5f91cd6
weed=.tools/seaweedfs-$weed_release

# install_weed gets SeaweedFS, an S3 server, from conda-forge or else from its source.
install_weed() {
	if command -v micromamba >/dev/null; then
		say "Installing SeaweedFS"
		micromamba create -qy -p "$scratch/weed" --override-channels -c conda-forge "seaweedfs=$weed_release"
	else
		say "Building SeaweedFS, which takes many minutes, once; with micromamba it takes seconds"
		local source
		source=$(go -C "$scratch" mod download -json "$weed_module" | sed -n 's/.*"Dir": "\(.*\)",/\1/p')
		CGO_ENABLED=0 go -C "$source" build -o "$scratch/weed/bin/weed" ./weed
	fi
	mkdir -p .tools
	install -m 755 "$scratch/weed/bin/weed" "$weed.$$"
	mv "$weed.$$" "$weed"
}

need gcc=gcc libc6-dev iproute2=ip busybox-static
scripts/tool.sh runsc
scratch=$(public_folder)
trap 'rm -rf "$scratch"' EXIT
[[ -x $weed ]] || install_weed

say "Building the programs"
export FUMEHOOD_TEST_BIN=$scratch/bin GORACE=atexit_sleep_ms=0
CGO_ENABLED=0 go build -trimpath -o "$FUMEHOOD_TEST_BIN/" ./cmd/fumehood ./cmd/fumehood-guest ./cmd/fumehood-desktop
CGO_ENABLED=1 go build -race -o "$FUMEHOOD_TEST_BIN/" ./cmd/fumehoodd
cp .tools/bin/runsc "$FUMEHOOD_TEST_BIN"
chmod -R 755 "$FUMEHOOD_TEST_BIN"
ln -s "$PWD/$weed" "$FUMEHOOD_TEST_BIN/weed"

say "As root: cluster"
as_root true # so that sudo asks now
CGO_ENABLED=1 go test -race -tags cluster -count=1 -timeout=15m -exec "'$PWD/scripts/isolate.sh' root" -run "${RUN:-^TestCluster}" ./e2e
