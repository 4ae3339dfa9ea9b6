#!/usr/bin/env bash
# run.sh KIT [PYTEST ARGUMENT...]: tests the installed Python module, the metrics and the fleet's data on the fake driver.
# Without a conda client it exits 77, for a test that is skipped.
set -euo pipefail
MEMTALLY_TEST_KIT=$(realpath "$1")
export MEMTALLY_TEST_KIT
shift
cd "$(dirname "$0")/../.."

tools/conda_env.sh .deps/python-tests python=3.12 pip pytest pytest-xdist pyarrow pandas python-duckdb jsonschema ipykernel nbclient \
  nbformat
# Debian's package is only unpacked, since installing it would start a service. conda-forge's has no promtool.
if [ ! -x .deps/prometheus/usr/bin/promtool ]; then
  mkdir -p .deps/prometheus
  (
    cd .deps/prometheus
    apt-get download -qq prometheus
    apt-get download -qq promtool 2>/dev/null || true # Debian 13 has it in a package of its own.
    for package in *.deb; do dpkg-deb --extract "$package" . && rm "$package"; done
  )
fi
PATH=$PWD/.deps/python-tests/bin:$PWD/.deps/prometheus/usr/bin:$PATH PYTHONPATH=$MEMTALLY_TEST_KIT/prefix/share/memtally/python \
  exec python3 -m pytest -q -p no:cacheprovider -rs "${@:-tests/python}"
