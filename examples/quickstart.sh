#!/usr/bin/env bash
# Builds memtally and records examples/spike.cpp. Without a GPU, it reports on a recording that was made on one.
set -euo pipefail
cd "$(dirname "$0")/.."

tools/setup.sh
[ -e build/CMakeCache.txt ] || export CMAKE_GENERATOR=Ninja
cmake -S . -B build -DBUILD_TESTING=ON >/dev/null
cmake --build build --target memtally memtally_command documents spike -j "$(nproc)"
echo

if nvidia-smi -L 2>/dev/null | grep '^GPU' >/dev/null; then
  if [ -d .deps/cuda/lib ]; then export CUDA_HOME=$PWD/.deps/cuda; fi
  echo '$ build/bin/memtally run --force -o build/spike.db -- build/test-kit/bin/spike'
  build/bin/memtally run --force -o build/spike.db -- build/test-kit/bin/spike
else
  echo "This machine has no NVIDIA GPU, so nothing can be recorded here."
  echo "Here is the report on examples/spike.cpp as it was recorded on one."
  echo
  echo '$ build/bin/memtally report examples/spike.db'
  build/bin/memtally report examples/spike.db
fi
