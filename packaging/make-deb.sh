#!/bin/bash
# Packs a tree that `make install DESTDIR=TREE PREFIX=/usr` filled.
# usage: packaging/make-deb.sh TREE VERSION OUTPUT_FOLDER
set -euo pipefail
umask 022
tree=$(realpath "$1") version=$2 output=$3

mkdir "$tree/DEBIAN"

# dpkg-shlibdeps insists on being inside a source package.
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkdir "$scratch/debian"
touch "$scratch/debian/control"
depends=$(cd "$scratch" && dpkg-shlibdeps -O "$tree"/usr/bin/*)

gzip -9n "$tree/usr/share/man/man1/offcpu.1"
cat >"$tree/DEBIAN/control" <<CONTROL
Package: offcpu
Version: $version
Architecture: $(dpkg-architecture --query DEB_HOST_ARCH)
Maintainer: The offcpu project
Installed-Size: $(du -sk "$tree/usr" | cut -f1)
Depends: ${depends#shlibs:Depends=}
Recommends: ca-certificates
Section: devel
Priority: optional
Description: profiler of the time that threads run, wait for a CPU and block
 offcpu accounts for all of each thread's time, and says what each wait was for
 and who ended it. It uses eBPF, and needs no frame pointers in the target.
CONTROL
dpkg-deb --root-owner-group --build "$tree" "$output"
