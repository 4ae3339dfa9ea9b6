#!/usr/bin/env bash
# tensorflow.sh [PREFIX]: follows the allocator of conda-forge's TensorFlow on the fake driver, and compares the peak in
# use with the allocator's own figure. Without a PREFIX that has TensorFlow, it installs one. It needs a finished build.
set -euo pipefail
cd "$(dirname "$0")/../.."
kit=$PWD/build/test-kit
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
prefix=${1:-$work/tensorflow}
[ $# -gt 0 ] || micromamba create --quiet --yes --prefix "$prefix" --channel conda-forge 'tensorflow-cpu=2.19'

headers=$(echo "$prefix"/lib/python3.??/site-packages/tensorflow/include)
cuda_headers=$(sed -n 's/^CUDA_INCLUDE_DIR:PATH=//p' build/CMakeCache.txt)
c++ -std=c++17 -g -o "$work/arena" tests/portability/tensorflow_arena.cpp -isystem "$headers" -isystem "$prefix/include" \
  -isystem "$cuda_headers" -L "$prefix/lib" -Wl,-rpath,"$prefix/lib" -Wl,--allow-shlib-undefined,--copy-dt-needed-entries \
  -ltensorflow_framework "$kit/fake/driver/libcuda.so.1"

own=$(LD_LIBRARY_PATH=$kit/fake/driver:$kit/fake/nvml MEMTALLY_CUPTI=$kit/fake/toolkit/lib64 \
  "$kit/prefix/bin/memtally" run --quiet -o "$work/app.db" -- "$work/arena")
"$kit/prefix/bin/memtally" report --json "$work/app.db" | python3 -c '
import json, sys
job = json.load(sys.stdin)
device = job["processes"][0]["devices"][0]
print("in use:", device["in_use"]["peak_bytes"], "TensorFlow:", sys.argv[1], "error of the model:", device["fit"]["model_error"])
assert job["complete"] and device["in_use"]["pools"] == ["TensorFlow"] and device["in_use"]["peak_bytes"] == int(sys.argv[1])
assert device["fit"]["model_error"] < 0.03' "$own"
