# shellcheck shell=bash
# Sourced by integration/run and .ci/run: installs tools into a cache outside the checkout.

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
