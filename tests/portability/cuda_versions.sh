#!/usr/bin/env bash
# cuda_versions.sh [VERSION...]: shows that one library serves those releases of CUDA, by their headers from conda-forge.
#
# The library is compiled against each, and must come out the same to the byte. That covers every offset, size and
# constant that it uses, with no list to keep. layouts.cpp covers the values and records that it spells out itself.
set -euo pipefail
cd "$(dirname "$0")/../.."
[ $# -gt 0 ] || set -- 12.1 12.9 13.2

tools/setup.sh
machine=$(uname -m)
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
# The preloaded library is linked by itself, and takes nothing from the headers but an error's number.
find inject -name '*.cpp' ! -name preload.cpp | sort | sed 's/.*/#include "&"/' >"$work/library.cpp"

check() {
  local version=$1 headers flags
  headers=$(echo .deps/cuda-"$version"/targets/*/include)
  flags=(-std=c++20 -Wall -Wextra -Werror -I. -isystem "$headers")
  newest() { grep -ohE "\b$1[0-9]+;" "$headers/cupti_activity.h" | tr -d ';' | sort -V | tail -n 1; }
  g++ "${flags[@]}" "-DKERNEL_RECORD=$(newest CUpti_ActivityKernel)" \
    tests/portability/layouts.cpp inject/capture/cupti/records.cpp -o "$work/layouts-$version"
  "$work/layouts-$version"

  # What is compared holds no name, since those of CUDA's structs change.
  g++ "${flags[@]}" -DFMT_HEADER_ONLY -DSPDLOG_FMT_EXTERNAL -fno-rtti -fPIC -fvisibility=hidden -shared -s \
    -Wl,--version-script=inject/exports.map,--build-id=none "$work/library.cpp" -o "$work/$version.so"
}

for version in "$@"; do
  # Before 12.2, the headers of the C runtime came with the compiler.
  runtime=cuda-crt-dev
  [[ $version != 12.[01] ]] || runtime=cuda-nvcc-dev
  tools/conda_env.sh ".deps/cuda-$version" "cuda-version=$version" cuda-cupti-dev cuda-cudart-dev "${runtime}_linux-${machine/x86_64/64}"
done
export -f check
export work
printf '%s\n' "$@" | xargs -n 1 -P "$(nproc)" bash -euo pipefail -c 'check "$@"' _
for version in "$@"; do
  cmp "$work/$1.so" "$work/$version.so" || { echo "The library differs between CUDA $1 and $version." && exit 1; }
done
echo "The library is the same against the headers of CUDA $*, and reads the records of each."
