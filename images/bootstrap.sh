#!/bin/sh
# Writes a minimal root of this machine's release to the tar archive "$1". It runs
# as root in a sandbox of the host image, to which @apt has lent the sources.
set -eu
cd /tmp
sources=$(apt-config dump --format %v Dir::Etc::sourcelist)
release=$(. /usr/lib/os-release && echo "$VERSION_CODENAME")

# mmdebstrap would call unshare only to learn that it cannot mount, which would
# show as a denial.
mkdir -p tools/usr/bin
ln -s /bin/false tools/usr/bin/unshare
PATH=/tmp/tools/usr/bin:$PATH

if ! command -v mmdebstrap >/dev/null; then
	apt-get update
	apt-get download mmdebstrap
	dpkg-deb --extract mmdebstrap_*.deb tools
fi

# Each sandbox is lent the sources and apt's settings anew, so the root keeps none.
mmdebstrap --verbose --mode=root --variant=minbase --include=ca-certificates \
	--skip=chroot/mount,output/dev --aptopt="$APT_CONFIG" \
	--customize-hook='cd "$1/etc/apt" && rm -f sources.list sources.list.d/* apt.conf.d/99mmdebstrap' \
	"$release" "$1" - <"$sources"
