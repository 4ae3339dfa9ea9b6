#!/usr/bin/env bash
# Cross-compiles the library for aarch64, and has it record on the fake driver under QEMU. Needs tests/run.sh's build.
set -euo pipefail
cd "$(dirname "$0")/../.."
if [ "$(uname -m)" = aarch64 ]; then
  echo "SKIPPED: this machine is an aarch64 itself, so tests/run.sh covers it."
  exit
fi
tools/setup.sh g++-aarch64-linux-gnu qemu-user

# Unpacked and not installed, so that the machine does not become one of two architectures.
libraries=$PWD/.deps/aarch64
if [ ! -d "$libraries/usr" ]; then
  mkdir -p "$libraries/lists/partial"
  apt=(apt-get -qq -oAPT::Architecture=arm64 -oAPT::Architectures=arm64 "-oDir::State::Lists=$libraries/lists"
    -oDir::State::Status=/dev/null "-oDir::Cache=$libraries" -oAPT::Sandbox::User=root)
  "${apt[@]}" update
  (cd "$libraries" && "${apt[@]}" download libsqlite3-dev libunwind8 liblzma5 zlib1g)
  for package in "$libraries"/*.deb; do dpkg-deb --extract "$package" "$libraries"; done
fi

cmake -S . -B build-aarch64 -G Ninja -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 \
  -DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++ "-DCMAKE_PREFIX_PATH=$libraries/usr;$libraries" -DMEMTALLY_LIBRARY_ONLY=ON \
  -DMEMTALLY_WERROR=ON -DCMAKE_BUILD_TYPE=None -DCMAKE_UNITY_BUILD_BATCH_SIZE=0 >/dev/null
cmake --build build-aarch64 --target memtally fake_cupti fake_nvml spike unlinked >/dev/null

work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
kit=$PWD/build-aarch64/test-kit
library=$PWD/build-aarch64/lib
emulate() {
  qemu-aarch64 -L /usr/aarch64-linux-gnu -E "LD_LIBRARY_PATH=$kit/fake/driver:$kit/fake/nvml" -E "CUDA_HOME=$kit/fake/toolkit" "$@"
}
emulate -E "CUDA_INJECTION64_PATH=$library/libmemtally.so" -E "MEMTALLY_OUTPUT=$work/spike.db" "$kit/bin/spike" >/dev/null
tests/portability/is_spike.py build/bin/memtally "$work/spike.db"

# Direct capture has code of its own for each processor, which RTLD_NEXT puts to the test.
emulate -E "LD_PRELOAD=$library/memtally/libmemtally_direct.so" -E MEMTALLY_CAPTURE=direct -E "MEMTALLY_OUTPUT=$work/direct.db" \
  "$kit/bin/unlinked" next
build/bin/memtally report "$work/direct.db" | grep -F 'Peak of 3.0 MiB allocated' >/dev/null
echo "The library builds for aarch64, and records there under QEMU."
