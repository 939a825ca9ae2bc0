#!/usr/bin/env bash
# Builds CPython for the wasm tier into the folder DIR, from the upstream archive
# in the source package of this machine's Debian release.
(($# == 1)) || {
	echo "usage: $0 DIR" >&2
	exit 2
}
target=$(realpath -m "$1")
source "$(dirname "$0")/lib.sh"

[[ ! -e $target || -z $(ls -A "$target") ]] || die "$target is not empty"
need "${wasm_packages[@]}" llvm=llvm-ar make=make xz-utils=xz python3
python=$(realpath /usr/bin/python3) # the build needs one of the version that it makes
package=${python##*/}
work=$(public_folder)
trap 'rm -rf "$work"' EXIT
cd "$work"

say "Fetching the source of $package"
# With lists of its own, so that the machine's sources and lists stay as they are.
mkdir -p lists/partial sources
for file in /etc/apt/sources.list /etc/apt/sources.list.d/*.{list,sources}; do
	[[ ! -f $file ]] || sed -E 's/^Types:.*/Types: deb-src/; s/^deb-src .*//; s/^deb /deb-src /' "$file" >"sources/${file##*/}"
done
apt=(-qq -o "Dir::State::Lists=$work/lists" -o "Dir::Etc::SourceParts=$work/sources" -o Dir::Etc::SourceList=/dev/null
	-o Dir::Cache::pkgcache= -o Dir::Cache::srcpkgcache= -o "APT::Sandbox::User=$(id -un)")
apt-get "${apt[@]}" update || true # one source with no source packages need not stop the others
# A mirror may lack the newest revision, and all have the same upstream archive.
fetched=
for version in $(apt-cache "${apt[@]}" showsrc --only-source "$package" | sed -n 's/^Version: //p' | sort -Vru); do
	apt-get "${apt[@]}" source --download-only --only-source "$package=$version" && fetched=$version && break
done
[[ $fetched ]] || die "this machine's apt sources have no source of $package"
mkdir source
tar -xf "$package"_*.orig.tar.?z -C source --strip-components=1
cd source

# quietly shows the end of a step's output only if it fails.
quietly() { "$@" >../log 2>&1 || { tail -n 40 ../log >&2 && die "$1 failed"; }; }

say "Building"
site=$(find Tools/wasm -name config.site-wasm32-wasi)
quietly ./configure CONFIG_SITE="$site" CC='clang --target=wasm32-wasi' AR=llvm-ar RANLIB=llvm-ranlib READELF=true PKG_CONFIG=false \
	OPT='-DNDEBUG -O2' --host=wasm32-unknown-wasi --build="$(./config.guess)" --with-build-python="$python" \
	--prefix=/usr/local --disable-test-modules --with-ensurepip=no
quietly make -j"$(nproc)" python.wasm pybuilddir.txt

say "Installing"
library=$target/lib/$package
mkdir -p "$target/lib"
cp -r Lib "$library"
rm -rf "$library"/{test,idlelib,tkinter,turtledemo,ensurepip,lib2to3,*/test,*/tests}
mkdir "$library/lib-dynload"
cp "$(<pybuilddir.txt)"/_sysconfigdata_*.py "$library"
# The tier shows the library read-only, so Python could not keep these itself.
quietly "$python" -m compileall -f -q --invalidation-mode unchecked-hash -d "/usr/local/lib/$package" "$library"
cp python.wasm LICENSE "$target"
chmod -R a+rX "$target"
echo "Start the daemon with FUMEHOOD_WASM_PYTHON=$target"
