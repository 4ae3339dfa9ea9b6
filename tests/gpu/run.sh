#!/usr/bin/env bash
# Runs the tests that are tagged [both] or [gpu] on the real driver. It lies in the test kit, and needs nothing
# outside it but CUPTI, mpirun, compute-sanitizer, nsys, ncu, gdb or cuda-gdb, and a python3 with PyTorch, JAX and CuPy.
# With --both, it runs only the tests with that tag, which need no framework: for trying a CUPTI in MEMTALLY_CUPTI.
set -euo pipefail
kit=$(dirname "$(readlink -f "$0")")

if ! nvidia-smi -L 2>/dev/null | grep '^GPU'; then
  echo "SKIPPED: the GPU tests need an NVIDIA GPU, and this machine has none."
  exit 77
fi

export MEMTALLY_TEST_ON_GPU=1
# Nsight Compute brings an nsys, but not on the PATH.
for folder in /opt/nvidia/nsight-compute/*/host/target-linux-x64; do PATH=$PATH:$folder; done
tests=$kit/bin/product_tests
logs=$(mktemp -d)
trap 'rm -r "$logs"' EXIT

names() {
  # Catch2 2 and 3 spell this differently, and 2 exits with the number of tests.
  { "$tests" -# "$1" --list-test-names-only 2>/dev/null || true; } | grep . || "$tests" -# "$1" --list-tests --verbosity quiet
}

# The argument is a way of capture, a space, and a test's name.
run_one() {
  local log way=${1%% *} name=${1#* }
  log=$(mktemp -p "$logs")
  if MEMTALLY_TEST_CAPTURE=$way timeout "${MEMTALLY_TEST_TIMEOUT:-300}" "$tests" "$name" >"$log" 2>&1; then
    echo "passed in $SECONDS s, by $way: $name$(sed -n 's/^measured:/;/p' "$log" | tr -d '\n')"
  else
    cat "$log"
    echo "FAILED: by $way: $name"
  fi
}
export -f run_one
export tests logs

# run_all AT_ONCE TAGS...: runs the tests of each set of tags by each way of capture, from one queue.
run_all() {
  for tags in "${@:2}"; do
    for way in ${MEMTALLY_TEST_CAPTURE:-cupti direct}; do
      left_out=""
      # The tests of attaching and of direct capture choose their own way.
      [ "$way" = cupti ] || left_out='~[cupti]~[#attach_test]~[#direct_test]'
      names "$tags$left_out" | sed "s/^/$way /"
    done
  done | xargs -d '\n' -n 1 -P "$1" bash -c 'run_one "$@"' _
}

# Those tagged [alone] take most of the card's memory, or record for a fixed time. While many processes start
# CUDA, the driver can hold up a call for longer than that.
if [ "${1:-}" = --both ]; then
  run_all "$(nproc)" '[both]~[alone]'
  run_all 1 '[both][alone]'
else
  skipped=""
  if [ ! -e "$kit/bin/kokkos_views" ]; then
    skipped='~[real-kokkos]'
    echo "SKIPPED: the tests on Kokkos itself need the program that tests/gpu/kokkos/build.sh builds."
  fi
  run_all "$(nproc)" "[gpu]~[alone]$skipped" '[both]~[alone]'
  run_all 1 '[alone]'
fi | tee "$logs/all"

passed=$(grep -ac '^passed' "$logs/all" || true)
failed=$(grep -ac '^FAILED: ' "$logs/all" || true)
echo "$passed passed, $failed failed"
[ "$passed" -gt 0 ] && [ "$failed" -eq 0 ]
