#!/usr/bin/env bash
# setup.sh [PACKAGE...]: installs, on Debian or Ubuntu, what building and testing memtally needs and is missing.
# CUDA's headers go into .deps/cuda where no toolkit has them.
set -euo pipefail
cd "$(dirname "$0")/.."
# apt fails if another runs, so take turns.
exec 9<tools/setup.sh && flock 9

packages=(g++ cmake ninja-build binutils patchelf bsdutils python3 ca-certificates catch2 libcli11-dev libdw-dev libfmt-dev
  libcpp-httplib-dev pkgconf libprotozero-dev librapidcheck-dev libspdlog-dev libsqlite3-dev libunwind8 nlohmann-json3-dev zlib1g-dev "$@")
command -v npm >/dev/null || packages+=(npm)

as_root() { if [ "$(id -u)" -eq 0 ]; then "$@"; else sudo "$@"; fi; }

install_missing() {
  local missing=() package
  for package in "$@"; do
    dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing+=("$package")
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  echo "Installing ${missing[*]}"
  as_root apt-get update -qq
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# It looks where the build will look.
have_cuda_headers() { cmake -P cmake/find_cuda_headers.cmake 2>/dev/null; }

fetch_cuda_headers() {
  # CUPTI's library comes along, and must not be of a later major version than the driver.
  local major=13 machine
  machine=$(uname -m)
  if nvidia-smi 2>/dev/null | grep 'CUDA Version: 12' >/dev/null; then major=12; fi
  tools/conda_env.sh .deps/cuda "cuda-version=$major" cuda-cupti-dev cuda-cudart-dev "cuda-crt-dev_linux-${machine/x86_64/64}" && return

  echo "So the headers of CUDA $major come from NVIDIA's wheels, into .deps/cuda"
  local wheels=(nvidia-cuda-{cupti,runtime,crt}'==13.*') part
  [ "$major" = 13 ] || wheels=(nvidia-cuda-{cupti,runtime,nvcc}-cu12)
  install_missing python3-pip
  /usr/bin/python3 -m pip install -q --no-deps --upgrade --target .deps/wheels "${wheels[@]}" || return
  mkdir -p .deps/cuda
  for part in .deps/wheels/nvidia/cu*/{include,lib}; do
    if [ -d "$part" ]; then cp -r "$part" .deps/cuda; fi
  done
}

# The tests and an example use NVTX's memory extension, which toolkits before 12.8 lack.
fetch_nvtx_headers() {
  tools/conda_env.sh .deps/nvtx 'cuda-nvtx-dev>=13' && return
  install_missing python3-pip
  /usr/bin/python3 -m pip install -q --no-deps --upgrade --target .deps/nvtx 'nvidia-nvtx==13.*'
  cp -r .deps/nvtx/nvidia/cu13/include .deps/nvtx
}

if command -v apt-get >/dev/null; then
  install_missing "${packages[@]}"
else
  echo "This is neither Debian nor Ubuntu. Make sure that you have the equivalents of: ${packages[*]}" >&2
fi

if ! have_cuda_headers && ! { fetch_cuda_headers && have_cuda_headers; }; then
  echo "CUDA's headers could not be fetched. Install the CUDA Toolkit (12 or later) or micromamba, and try again." >&2
  exit 1
fi
# A build in this checkout takes the plain header. One that pip makes elsewhere finds the system's library.
tools/conda_env.sh .deps/httplib cpp-httplib || true
if [ ! -d .deps/nvtx ] && ! cmake -DALSO=nvtx3/nvToolsExtMem.h -P cmake/find_cuda_headers.cmake 2>/dev/null; then
  fetch_nvtx_headers
fi
