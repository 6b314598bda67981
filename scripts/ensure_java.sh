#!/bin/sh
# Make sure of Java 17 or later: the one that is there, else Debian's, else conda-forge's.
has_java() {
    version=$("${JAVA_HOME:+$JAVA_HOME/bin/}java" -version 2>&1 | sed -n 's/.* version "\([0-9]*\).*/\1/p')
    [ "${version:-0}" -ge 17 ]
}

has_java && exit 0
if [ -n "$JAVA_HOME" ]; then
    echo "JAVA_HOME does not hold Java 17 or later. Run: unset JAVA_HOME" >&2
    exit 1
fi
if [ "$(id -u)" = 0 ] && command -v apt-get >/dev/null; then
    apt-get update -qq && apt-get install -y -qq openjdk-17-jre-headless ||
        apt-get install -y -qq default-jre-headless
elif command -v micromamba >/dev/null; then
    micromamba create -y -q -p "$PWD/.tools/java" -c conda-forge openjdk=17
fi
has_java && exit 0
case "$(uname)" in
    Darwin) line="brew install --cask temurin@17" ;;
    *) line="sudo apt-get install default-jre-headless" ;;
esac
echo "Spark needs Java 17 or later. Run: $line" >&2
exit 1
