#!/usr/bin/env bash
# with_python.sh VERSION COMMAND...: runs a command with that CPython as python3, from conda-forge. A version such
# as 3.14t is the free-threaded build. Without a conda client it exits 77, for a test that is skipped.
set -euo pipefail
version=$1
shift
root=$(dirname "$(readlink -f "$0")")/..
folder=$root/.deps/python/$version

package=python=$version
[[ $version != *t ]] || package=python-freethreading=${version%t}
"$root/tools/conda_env.sh" "$folder" "$package"
PATH=$folder/bin:$PATH
[ "$(python3 -c 'import sys; print("%d.%d%s" % (*sys.version_info[:2], sys.abiflags))')" = "$version" ]
exec "$@"
