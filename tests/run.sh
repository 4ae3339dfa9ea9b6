#!/usr/bin/env bash
# Installs what is missing, builds everything with warnings as errors, and runs the tests. Arguments go to ctest.
set -euo pipefail
cd "$(dirname "$0")/.."

tools/setup.sh groff-base zsh gdb
tools/setup.sh chromium firefox-esr golang-go || echo "Without Chromium, Firefox or Go, the tests that need them are skipped."
[ -e build/CMakeCache.txt ] || export CMAKE_GENERATOR=Ninja
cmake -S . -B build -DBUILD_TESTING=ON -DMEMTALLY_WERROR=ON >/dev/null
cmake --build build -j "$(nproc)"
if nvidia-smi -L >/dev/null 2>&1 && command -v nvcc >/dev/null; then cmake --build build --target runtime_programs; fi
# Many tests spend much of their time waiting, so one more runs than there are cores.
ctest --test-dir build --output-on-failure -j "$(($(nproc) + 1))" "$@"
