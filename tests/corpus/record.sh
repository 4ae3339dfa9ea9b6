#!/usr/bin/env bash
# record.sh MEMTALLY SET OUT: records each program in the folder SET on a GPU, and packs the recordings into the archive OUT.
set -euo pipefail
memtally=$(readlink -f "$1")
out=$(readlink -f "$3")

# Recordings hold the paths of their programs, so those run from a folder with a neutral name.
work=/tmp/corpus/$(basename "$2")
mkdir -p "$work"
trap 'rm -r "$work"' EXIT
cp "$(dirname "$0")/common.cuh" /tmp/corpus
find "$2" -name '*.py' -exec cp {} "$work" \; -o -name '*.cu' -exec cp {} "$work" \;
cd "$work"

record_one() {
  local name=${1%.*} command=(python3 "$1")
  if [ "$1" = "$name.cu" ]; then
    nvcc -g -std=c++17 -arch=native -o "$name" "$1" -lcublas -lcufft
    command=("./$name")
  fi
  "$memtally" run --quiet -o "$name.db" -- "${command[@]}" >"$name.log" 2>&1 || echo "$name: $(tail -n 1 "$name.log" | cut -c -200)"
}
export -f record_one
export memtally
find . -type f -printf '%f\n' | sort -r | xargs -n 1 -P "$(nproc)" bash -c 'record_one "$@"' _
tar -cf - --sort=name --owner=0 --group=0 --numeric-owner ./*.db | xz -6 >"$out"
