#!/usr/bin/env bash
# Runs the tests of recording on the fake driver, with a libmemtally.so that is built under AddressSanitizer and UBSan.
# It takes the rest from the test kit, so run tests/run.sh first. Arguments replace the choice of tests.
set -euo pipefail
cd "$(dirname "$0")/.."

cmake -S . -B build-sanitizers -G Ninja -DMEMTALLY_SANITIZE=ON -DMEMTALLY_LIBRARY_ONLY=ON -DBUILD_TESTING=OFF \
  -DCMAKE_BUILD_TYPE=None >/dev/null
cmake --build build-sanitizers --target memtally -j "$(nproc)"

work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
cp -a build/test-kit "$work/kit"
library=$work/kit/prefix/lib/libmemtally.so
cp build-sanitizers/lib/libmemtally.so "$library"
nm -D "$library" >"$work/symbols"
grep -q __asan_report "$work/symbols"
grep -q __ubsan_handle "$work/symbols"

MEMTALLY_TEST_SANITIZER=$(c++ -print-file-name=libasan.so):$(c++ -print-file-name=libstdc++.so)
# The library never frees its own state, and the tests send signals that must end the program as they do alone.
MEMTALLY_TEST_SANITIZER_OPTIONS=log_path=$work/report:detect_leaks=0:verify_asan_link_order=0:handle_segv=0:handle_sigbus=0
export MEMTALLY_TEST_SANITIZER MEMTALLY_TEST_SANITIZER_OPTIONS

if [ $# -eq 0 ]; then
  subjects=(caches calls database direct figures footprint long_runs other_tools out_of_memory python ranges)
  set -- "$(printf '[#%s_test]~[gpu]~[free-threaded]~[uninstrumented],' "${subjects[@]}")"
fi
status=0
# Older sanitizers cannot cope with the address randomisation of newer kernels.
setarch -R "$work/kit/bin/product_tests" --filenames-as-tags "$@" || status=$?
# A finding in a process whose exit status no test looks at fails the run too.
if grep -sh -A 40 -E 'ERROR: |runtime error' "$work"/report*; then status=1; fi
exit "$status"
