#!/usr/bin/env bash
# dist.sh VERSION READY-MADE-JAR...: packs build/stage, those jars and the Maven artifacts into build/dist.
set -euo pipefail

version=${1:?usage: $0 VERSION READY-MADE-JAR...}
name=cheri-jni-$version
package=build/debian

rm -rf build/dist "$package"
mkdir -p build/dist "$package/DEBIAN"

cp -R build/stage "$package/usr"
cp build/stage/share/java/*.jar build/dist
for jar in "${@:2}"; do
  cp "$jar" "$package/usr/share/java"
  artifact=$(basename "$jar" .jar)
  cp "$jar" "build/dist/$artifact-$version.jar"
  python3 -c 'import sys, zipfile; print(zipfile.Path(*sys.argv[1:]).read_text(), end="")' \
    "$jar" "META-INF/maven/cherijni/$artifact/pom.xml" >"build/dist/$artifact-$version.pom"
done

tar -czf "build/dist/$name-linux-x86_64.tar.gz" --sort=name --owner=0 --group=0 \
  --transform "s,^usr,$name,S" -C "$package" usr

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
