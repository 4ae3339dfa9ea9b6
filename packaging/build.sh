#!/usr/bin/env bash
# Makes the archive, the .deb and the wheel in dist/, for any Linux with glibc 2.28 or later. It runs on Debian or
# Ubuntu with a conda client, and installs what else it needs.
set -euo pipefail
cd "$(dirname "$0")/.."
machine=$(uname -m)
platform=linux-${machine/x86_64/64}
toolchain=$PWD/.deps/toolchain

tools/setup.sh file
tools/conda_env.sh "$toolchain" "gxx_$platform=14" "sysroot_$platform=2.28" elfutils libunwind zlib \
  cuda-version=13 cuda-{cupti,cudart,nvtx}-dev "cuda-crt-dev_$platform" python scikit-build-core python-build pip

# conda-forge has no static SQLite, so that and the libraries that are all headers are the system's, as in the tests.
# They are linked into a folder of their own, since /usr/include would bring the system's C library along.
borrowed=$PWD/.deps/borrowed
mkdir -p "$borrowed"/{include,lib,glibc}
ln -sf /usr/include/{CLI,fmt,nlohmann,protozero,spdlog,sqlite3.h} "$borrowed/include"
ln -sf "/usr/lib/$machine-linux-gnu/libsqlite3.a" "$borrowed/lib"
# The toolchain also has GNU libiconv, whose header would hide the C library's. A folder that is given with -I is searched first.
ln -sf "$toolchain/$machine-conda-linux-gnu/sysroot/usr/include/iconv.h" "$borrowed/glibc"

# This compiler writes its own library folder into all that it links, unless it is given its built-in rules.
compiler=$toolchain/bin/$machine-conda-linux-gnu-g++
"$compiler" -dumpspecs >"$borrowed/specs"

rm -rf dist
# An active conda environment or a module system would add its own folders through these.
unset CFLAGS CXXFLAGS CPPFLAGS CPATH CPLUS_INCLUDE_PATH LIBRARY_PATH CMAKE_ARGS
CXX=$compiler CXXFLAGS=-I$borrowed/glibc LDFLAGS="-specs=$borrowed/specs -Wl,-rpath-link,$toolchain/lib" \
  CMAKE_PREFIX_PATH=$borrowed:$toolchain \
  "$toolchain/bin/python" -m build --wheel --no-isolation --outdir dist -Cbuild-dir=build-packages \
  "-Cwheel.tags=py3-none-manylinux_2_28_$machine" -Csearch.site-packages=false \
  -Ccmake.define.{MEMTALLY_PACKAGES=ON,MEMTALLY_WERROR=ON,"CUDAToolkit_ROOT=$toolchain"}

# The same objects serve again, since only the name of the library's folder differs.
CMAKE_PREFIX_PATH=$borrowed:$toolchain cmake -S . -B build-packages -DMEMTALLY_WHEEL=OFF >/dev/null
cmake --build build-packages
(cd build-packages && cpack -B packed >/dev/null && mv packed/*.tar.gz packed/*.deb ../dist)
ls -l dist
