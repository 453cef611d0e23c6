#!/usr/bin/env bash
# dist.sh VERSION: packs build/stage and the Maven artifacts into build/dist.
set -euo pipefail

version=${1:?usage: $0 VERSION}
name=cheri-jni-$version
package=build/debian

rm -rf build/dist "$package"
mkdir -p build/dist "$package/DEBIAN"

tar -czf "build/dist/$name-linux-x86_64.tar.gz" --sort=name --owner=0 --group=0 \
  --transform "s,^stage,$name,S" -C build stage
cp build/stage/share/java/*.jar build/dist

cp -R build/stage "$package/usr"
cat >"$package/DEBIAN/control" <<CONTROL
Package: cheri-jni
Version: $version
Architecture: amd64
Maintainer: The CHERI JNI project
Section: java
Priority: optional
Installed-Size: $(du -sk "$package/usr" | cut -f1)
Depends: clang-22, lld-22, llvm-22
Recommends: default-jdk-headless
Description: capability sandboxes for JNI libraries
 A compiler and a Java runtime that turn a bug in a JNI library into an
 exception. Capabilities are enforced in software.
CONTROL
dpkg-deb --root-owner-group --build "$package" build/dist >/dev/null

cd build/dist
sha256sum -- * | tee ../SHA256SUMS
mv ../SHA256SUMS .
