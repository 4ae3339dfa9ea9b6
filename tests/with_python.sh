#!/usr/bin/env bash
# with_python.sh VERSION COMMAND...: runs a command with that CPython as python3, from conda-forge. A version such
# as 3.14t is the free-threaded build.
set -euo pipefail
version=$1
shift
folder=$(dirname "$(readlink -f "$0")")/../.deps/python/$version

if [ ! -x "$folder/bin/python3" ]; then
  if ! client=$(type -P micromamba mamba conda | head -n 1) && [ -z "$client" ]; then
    echo "SKIPPED: Python $version comes from conda-forge, and there is no micromamba, mamba or conda here."
    exit 77
  fi
  package=python=$version
  [[ $version != *t ]] || package=python-freethreading=${version%t}
  "$client" create -q -y -p "$folder" --override-channels -c conda-forge "$package" >/dev/null
fi
PATH=$folder/bin:$PATH
[ "$(python3 -c 'import sys; print("%d.%d%s" % (*sys.version_info[:2], sys.abiflags))')" = "$version" ]
exec "$@"
