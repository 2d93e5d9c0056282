# shellcheck shell=bash
# Sourced by integration/run, integration/bench and .ci/run: installs tools into a cache outside the checkout.

cache=${CHANDLER_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/chandler}

# conda_env NAME PACKAGE...: prints the folder of an environment with these packages from conda-forge.
conda_env() {
  local prefix=$cache/$1 installer
  shift
  if [ ! -e "$prefix/.complete" ]; then
    if ! installer=$(command -v micromamba || command -v mamba || command -v conda); then
      echo "Installing $* needs micromamba, mamba or conda, and none is on the PATH." >&2
      echo "micromamba is one file: https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html" >&2
      return 1
    fi
    echo "Installing $* into $prefix" >&2
    rm -rf "$prefix"
    "$installer" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$@" >&2 || return 1
    touch "$prefix/.complete"
  fi
  echo "$prefix"
}

# debian_packages NAME PACKAGE...: prints a folder in which these packages are unpacked, as they would be under /,
# with those of their dependencies that this machine lacks. apt gets lists and a cache of its own, so it needs no root.
debian_packages() {
  local root=$cache/$1 package
  shift
  if [ ! -e "$root/.complete" ]; then
    if ! command -v apt-get >/dev/null; then
      echo "Installing $* needs apt-get, and it is not on the PATH." >&2
      return 1
    fi
    echo "Installing $* into $root" >&2
    rm -rf "$root"
    mkdir -p "$root/.apt/lists/partial" "$root/.apt/archives/partial"
    local apt=(apt-get -qq -o "Dir::State::Lists=$root/.apt/lists" -o "Dir::Cache=$root/.apt" -o Debug::NoLocking=true
      -o "APT::Sandbox::User=$(id -un)")
    # One source that is out of reach fails the update, though the others may have all that is needed.
    "${apt[@]}" update >&2 || true
    "${apt[@]}" install --yes --download-only --reinstall --no-install-recommends "$@" >&2 || return 1
    for package in "$root"/.apt/archives/*.deb; do
      dpkg-deb --extract "$package" "$root" || return 1
    done
    rm -rf "$root/.apt"
    touch "$root/.complete"
  fi
  echo "$root"
}

# java_17: prints the path of a java that is new enough for Kafka.
java_17() {
  local major
  major=$(java -XshowSettings:properties -version 2>&1 | sed -n 's/.*java.specification.version = \([0-9]*\).*/\1/p') || true
  if [ "${major:-0}" -ge 17 ]; then
    command -v java
  else
    local prefix
    prefix=$(conda_env java-17 openjdk=17 maven) || return 1
    echo "$prefix/bin/java"
  fi
}

# kafka_jars VERSION: prints a folder with Apache Kafka's broker and tools, from Maven Central.
kafka_jars() {
  local jars=$cache/kafka-$1 path=$PATH
  if [ ! -e "$jars/.complete" ]; then
    if ! command -v mvn >/dev/null || ! command -v java >/dev/null; then
      path=$(conda_env java-17 openjdk=17 maven)/bin:$PATH || return 1
    fi
    echo "Installing Kafka $1 into $jars" >&2
    PATH=$path mvn --batch-mode --quiet --file integration/kafka.pom.xml "-Dkafka.version=$1" "-DoutputDirectory=$jars" \
      org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies >&2 || return 1
    touch "$jars/.complete"
  fi
  echo "$jars"
}

# helm_program: prints the path of Helm.
helm_program() {
  local prefix
  prefix=$(conda_env helm-4.2.0 kubernetes-helm=4.2.0) || return 1
  echo "$prefix/bin/helm"
}

# use_go: puts a Go that is new enough for integration/peers on the PATH.
use_go() {
  export GOTOOLCHAIN=local CGO_ENABLED=0
  if ! go list -C integration/peers -m >/dev/null 2>&1; then
    PATH=$(conda_env go-1.26 'go-nocgo>=1.26')/bin:$PATH
  fi
}

# node_22: prints the folder of a Node that runs TypeScript as it is.
node_22() {
  conda_env node-22 'nodejs>=22.18,<23'
}

# backstage NODE_PREFIX: prints a folder with the locked Backstage packages, and a fresh copy of our own sources.
backstage() {
  local folder path=$1/bin:$PATH
  folder=$cache/backstage-$(cksum <integration/backstage/package-lock.json | cut -d ' ' -f 1)
  mkdir -p "$folder"
  cp integration/backstage/* deploy/backstage/module.ts "$folder"
  if [ ! -e "$folder/.complete" ]; then
    echo "Installing Backstage into $folder" >&2
    (
      cd "$folder" && PATH=$path npm ci --ignore-scripts --no-audit --no-fund --loglevel error &&
        # SQLite is compiled against this Node's own headers, so that nothing but packages is downloaded.
        cd node_modules/better-sqlite3 && PATH=$path "$folder/node_modules/.bin/node-gyp" rebuild --release --silent --nodedir="$1"
    ) >&2 || return 1
    touch "$folder/.complete"
  fi
  echo "$folder"
}

# chromium_program: prints the path of the Chromium on the PATH, or of a script that starts Debian's from the cache.
chromium_program() {
  command -v chromium || command -v chromium-browser || {
    local root libraries
    root=$(debian_packages chromium chromium fonts-inter fonts-dejavu-core) || return 1
    libraries=$(printf '%s:' "$root"/usr/lib/*-linux-gnu*{,/pulseaudio} "$root"/lib/*-linux-gnu*)
    # The machine may have no fonts of its own.
    echo "<fontconfig><dir>$root/usr/share/fonts</dir><cachedir>$root/font-cache</cachedir></fontconfig>" >"$root/fonts.conf"
    printf '#!/usr/bin/env bash\nLD_LIBRARY_PATH=%q FONTCONFIG_FILE=%q exec %q "$@"\n' \
      "${libraries%:}" "$root/fonts.conf" "$root/usr/lib/chromium/chromium" >"$root/chromium.$$"
    chmod +x "$root/chromium.$$"
    mv "$root/chromium.$$" "$root/chromium"
    echo "$root/chromium"
  }
}

# npm_packages NAME NODE_PREFIX: prints a folder with the packages that are locked in integration/NAME.
npm_packages() {
  local folder
  folder=$cache/$1-$(cksum <"integration/$1/package-lock.json" | cut -d ' ' -f 1)
  if [ ! -e "$folder/.complete" ]; then
    echo "Installing the packages of integration/$1 into $folder" >&2
    mkdir -p "$folder"
    cp "integration/$1"/package{,-lock}.json "$folder"
    (cd "$folder" && PATH=$2/bin:$PATH npm ci --ignore-scripts --no-audit --no-fund --loglevel error) >&2 || return 1
    touch "$folder/.complete"
  fi
  echo "$folder"
}
