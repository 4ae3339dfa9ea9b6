#!/usr/bin/env bash
# conda_env.sh FOLDER PACKAGE...: makes FOLDER an environment with those packages from conda-forge, unless it is one.
# Exits 77 where there is no conda client.
set -euo pipefail
folder=$(realpath -m "$1")
shift

[ "$(cat "$folder/.packages" 2>/dev/null)" != "$*" ] || exit 0
# The environments share a cache of packages, so take turns.
exec 9<"$0" && flock 9
if ! client=$(type -P micromamba mamba conda | head -n 1) && [ -z "$client" ]; then
  echo "There is no micromamba, mamba or conda here to install $1 from conda-forge."
  exit 77
fi
echo "Installing $* from conda-forge into $folder"
if ! said=$("$client" create -y -p "$folder" --override-channels -c conda-forge "$@" 2>&1); then
  tail -n 20 <<<"$said" >&2
  exit 1
fi
echo "$*" >"$folder/.packages"
