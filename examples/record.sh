#!/usr/bin/env bash
# record.sh KIT: makes the recordings of this folder anew, on a GPU, with the programs of a test kit.
set -euo pipefail
kit=$(readlink -f "$1")
cd "$(dirname "$0")"
record() { "$kit/prefix/bin/memtally" run --force --quiet -o "$1.db" -- "${@:2}" >/dev/null; }

for name in spike leak local_memory; do record $name "$kit/bin/$name"; done
record train python3 train.py
record train_leak python3 train.py --leak
record out_of_memory python3 out_of_memory.py || [ -e out_of_memory.db ]
