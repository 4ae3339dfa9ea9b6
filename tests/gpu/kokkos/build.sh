#!/usr/bin/env bash
# build.sh KOKKOS_PREFIX [NVCC_ARGUMENT...]: adds the program views.cu to the test kit, so that run-on-gpu.sh also runs
# the tests on Kokkos itself. The prefix has a static CUDA build of Kokkos, made with the nvcc that is on the PATH.
set -euo pipefail
here=$(dirname "$(readlink -f "$0")")
prefix=${1:?give the folder in which a CUDA build of Kokkos is installed}
nvcc -g -O2 -std=c++17 --extended-lambda -isystem "$prefix/include" "${@:2}" -o "$here/../../../build/test-kit/bin/kokkos_views" \
  "$here/views.cu" "$prefix"/lib*/libkokkoscore.a -ldl
