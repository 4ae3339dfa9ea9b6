#!/usr/bin/env bash
# quick.sh [SUBJECT...]: rebuilds what an edit touched and runs the quick tests, or the tests of those subjects. A subject
# is a file of tests/unit or tests/product without its ending, such as leaks for leaks_test.cpp.
#
# It has a build folder of its own, in which each file is compiled alone and without optimisation. So its first run is slow,
# and later ones are quick.
set -euo pipefail
cd "$(dirname "$0")/.."

if [ ! -e build-quick/CMakeCache.txt ]; then
  tools/setup.sh
  cmake -S . -B build-quick -G Ninja -DCMAKE_BUILD_TYPE=None -DCMAKE_UNITY_BUILD=OFF -DMEMTALLY_WERROR=ON >/dev/null
fi
cmake --build build-quick -j "$(nproc)"
cmake --install build-quick --prefix build-quick/test-kit/prefix >/dev/null

[ $# -gt 0 ] || set -- figures calls verdicts library pieces
for subject in "$@"; do
  found=$(compgen -G "tests/*/${subject}_test.cpp") || { echo "There is no subject named $subject." >&2 && exit 2; }
  for file in $found; do
    kind=$(basename "$(dirname "$file")")
    echo "build-quick/test-kit/bin/${kind}_tests" --filenames-as-tags "[#${subject}_test]~[gpu]~[pprof]"
  done
done | xargs -L 1 -P "$(nproc)" env
