#!/usr/bin/env bash
# run.sh [SECONDS]: fuzzes the readers under AddressSanitizer, for that long on each kind of input.
set -euo pipefail
cd "$(dirname "$0")/../.."
seconds=${1:-60}

tools/setup.sh clang "libclang-rt-dev"
cmake -S . -B build-fuzz -G Ninja -DCMAKE_CXX_COMPILER=clang++ -DMEMTALLY_FUZZ=ON -DCMAKE_BUILD_TYPE=None \
  -DCMAKE_CXX_FLAGS=-O1 -DCMAKE_UNITY_BUILD_BATCH_SIZE=28 >/dev/null
cmake --build build-fuzz --target fuzz_readers fuzz_module_image fuzz_cache_settings -j "$(nproc)"

work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
mkdir "$work"/{samples,ring,database,cells,module_image,snapshot,cache_settings}
cp tests/formats/3/*.db* "$work/samples"
# Folds the log into the database, so that one file holds all that the ring goes on from.
python3 -c 'import sqlite3, sys; sqlite3.connect(sys.argv[1]).execute("PRAGMA wal_checkpoint(TRUNCATE)")' "$work/samples/killed.db"
cp "$work/samples/killed.db-ring" "$work/ring"
cp "$work"/samples/*.db "$work/database"
cp tests/snapshots/{short,state,expandable}.pickle "$work/snapshot"
echo -n "expandable_segments:True,max_split_size_mb:20,roundup_power2_divisions:4,x:[1:2,>:4]" >"$work/cache_settings/all"

for target in ring database cells module_image snapshot cache_settings; do
  fuzzer=build-fuzz/test-kit/bin/fuzz_$target
  [ -e "$fuzzer" ] || fuzzer=build-fuzz/test-kit/bin/fuzz_readers
  # An input that takes over 10 s fails the run.
  if ! FUZZ_TARGET=$target FUZZ_SAMPLES=$work/samples TMPDIR=$work "$fuzzer" \
    -seed=1 -timeout=10 -max_total_time="$seconds" -artifact_prefix="build-fuzz/$target-" "$work/$target" 2>"$work/log"; then
    tail -n 60 "$work/log"
    exit 1
  fi
  echo "$target: $(tail -n 1 "$work/log")"
done
