#!/usr/bin/env bash
# packages.sh DIST KIT: installs the archive and the wheel from that folder, and has each record PyTorch on a real GPU.
# It then tests the wheel's Python module. python3 must have PyTorch, CuPy, JAX, pytest and pytest-xdist from pip.
set -euo pipefail
dist=$(realpath "$1")
kit=$(realpath "$2")
tests=$(dirname "$(realpath "$0")")/..
script=$tests/gpu/train_torch.py
if ! nvidia-smi -L 2>/dev/null | grep '^GPU'; then
  echo "SKIPPED: this needs an NVIDIA GPU, and this machine has none."
  exit 77
fi
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
cd "$work"
unset CUDA_HOME CUDA_PATH

mkdir archive
tar xf "$dist"/memtally-*.tar.gz --strip-components=1 -C archive
# An environment that has this Python's packages, as if both had been installed there.
python3 -m venv --without-pip wheel
packages=$(python3 -c 'import os, torch; print(os.path.dirname(torch.__path__[0]))')
ln -s "$packages/nvidia" wheel/lib/python3.*/site-packages/
echo "$packages" >"$(echo wheel/lib/python3.*/site-packages)/others.pth"
python3 -m pip --quiet --python wheel/bin/python install --no-index "$dist"/memtally-*.whl

for kind in archive wheel; do
  "$kind/bin/memtally" run --quiet -o "$kind.db" -- python3 "$script" >own.json
  "$kind/bin/memtally" report --top 1 "$kind.db"
  "$kind/bin/memtally" report --json "$kind.db" | python3 -c '
import json, sys
job, own = json.load(sys.stdin), json.load(open("own.json"))
peak = job["processes"][0]["devices"][0]["in_use"]["peak_bytes"]
print("in use", peak, "and by PyTorch", own["allocated"])
sys.exit(not job["complete"] or peak != own["allocated"])'
done
wheel/bin/memtally doctor | tee doctor.txt
grep -q "CUPTI .*$work/wheel/.*/nvidia/" doctor.txt
grep -q 'memtally is ready' doctor.txt
MEMTALLY_TEST_ON_GPU=1 MEMTALLY_TEST_KIT=$kit wheel/bin/python -m pytest -q -p no:cacheprovider -rsP --tb=short -n 8 \
  "$tests"/python/test_{measure,plugin}.py
echo "The archive and the wheel each recorded PyTorch, and the wheel's module passed its tests."
