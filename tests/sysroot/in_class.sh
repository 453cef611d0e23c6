#!/bin/sh
# usage: in_class.sh STAGE   Builds InClass.java and its sandbox class here, and runs them.
set -eu
sources=$(dirname "$0")
jar=$1/share/java/cheri-jni.jar

"$1/bin/cheri-c++" -O2 -Wall -Wextra -Werror -shared -o libin_class.so "$sources/in_class.cpp"
javac -Xlint:all,-processing -Werror -cp "$jar" -d . "$sources/InClass.java"
echo 'in_class.on-fault = continue' >in_class.properties
java -cp "$jar:." -Djava.library.path=. -Dcherijni.policy=in_class.properties InClass
