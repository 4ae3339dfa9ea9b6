#!/usr/bin/env bash
# packages.sh [--git]: makes the packages, installs each outside the checkout, and has it record on the fake driver.
# With --git, pip also builds from a git URL. Needs tests/run.sh's build.
set -euo pipefail
cd "$(dirname "$0")/../.."
steps=(archive_stands_alone archive_runs_on_old_glibc deb_installs wheel_installs manual_installs)
case $* in
  '') echo "SKIPPED without --git: git url installs" ;;
  --git) steps+=(git_url_installs) ;;
  *) echo "usage: $0 [--git]" >&2 && exit 2 ;;
esac
checkout=$PWD
packaging/build.sh >build/packaging.log 2>&1 || { tail -n 60 build/packaging.log && exit 1; }
toolchain=$checkout/.deps/toolchain
kit=$checkout/build/test-kit
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

fail() { echo "FAILED: $*" >&2 && exit 1; }

# records COMMAND [KIT]: no CUPTI is named, so each installation must find the one that was put beside it.
records() {
  local kit=${2:-$kit}
  env -i "LD_LIBRARY_PATH=$kit/fake/driver:$kit/fake/nvml" MEMTALLY_LOG="$work/log" \
    "$1" run --quiet --force -o "$work/spike.db" -- "$kit/bin/spike" >/dev/null
  grep -q "through $work/.*/nvidia/" "$work/log" || fail "$1 did not use pip's CUPTI: $(cat "$work/log")"
  if grep 'libunwind cannot' "$work/log"; then fail "$1 lacks its unwinder"; fi
  rm "$work/log"
  tests/portability/is_spike.py "$1" "$work/spike.db"

  env -i "LD_LIBRARY_PATH=$kit/fake/driver:$kit/fake/nvml" \
    "$1" run --quiet --force --capture direct -o "$work/spike.db" -- "$kit/bin/spike" >/dev/null
  "$1" report --json "$work/spike.db" | grep '"capture": *"direct"' >/dev/null || fail "$1 did not capture directly"
  tests/portability/is_spike.py "$1" "$work/spike.db"
}
# measures PYTHON [FOLDER]: the module is there, and finds the command and the library that were installed with it.
measures() {
  (cd "$work" && env -i "LD_LIBRARY_PATH=$kit/fake/driver:$kit/fake/nvml" "PYTHONPATH=$kit/scripts:${2:-}" "$1" -c '
import importlib.metadata, driver, memtally
driver.start()
with memtally.measure() as measured:
    driver.allocate(4096)
assert [site.bytes for site in measured.allocated.sites] == [4096], measured
assert memtally.open("spike.db").report()["complete"]
assert [each.group for each in importlib.metadata.distribution("memtally").entry_points] == ["pytest11"]')
}
add_cupti() { mkdir -p "$1/nvidia/cu13" && cp -r "${2:-$kit}/fake/toolkit/lib64" "$1/nvidia/cu13/lib"; }

archive_stands_alone() {
  local file newest name
  mkdir "$work/kit" && cp -r "$kit"/{bin,fake,scripts} "$work/kit" && mkdir "$work/kit/prefix"
  tar xf dist/memtally-*.tar.gz --strip-components=1 -C "$work/kit/prefix"
  for file in "$work"/kit/prefix/{bin/memtally,lib/*.so,lib/memtally/*.so*}; do
    newest=$(objdump -T "$file" | grep -o 'GLIBC_2[.0-9]*' | sort -V - <(echo GLIBC_2.28) | tail -n 1)
    [ "$newest" = GLIBC_2.28 ] || fail "$file needs $newest"
    for name in $(patchelf --print-needed "$file" | grep -Ev '^(ld-linux|lib(c|m|dl|rt|pthread)\.so)'); do
      [ -e "$work/kit/prefix/lib/memtally/$name" ] || fail "$file needs $name"
    done
  done
  if grep -rlF "$checkout" "$work/kit/prefix"/{bin,lib}; then fail "these name the folder that they were built in"; fi
  for name in elfutils libunwind libzlib zstd liblzma bzip2 libstdcxx libgcc sqlite3 fmtlib spdlog cli11 nlohmann protozero cpp-httplib \
    uplot; do
    grep -q "^$name" "$work/kit/prefix/share/doc/memtally/NOTICES" || fail "NOTICES lacks $name"
  done
  # Its compiler, libdw and unwinder are not those of the other tests.
  "$work/kit/bin/product_tests" --filenames-as-tags '[#command_test]~[gpu],[#database_test]~[gpu],[#python_test]~[gpu]~[free-threaded]'
  "$work/kit/bin/product_tests" '*descriptor*,*unwinder*,*64 KiB*'
}

# Under the very C library that it was built against, for which the fake and the example are built too.
archive_runs_on_old_glibc() {
  local old=$work/old sysroot
  sysroot=$(echo "$toolchain"/*-conda-linux-gnu/sysroot/lib64)
  CXX=$(echo "$toolchain"/bin/*-conda-linux-gnu-g++) CMAKE_PREFIX_PATH=$checkout/.deps/borrowed:$toolchain \
    cmake -S . -B "$old" -G Ninja -DMEMTALLY_LIBRARY_ONLY=ON -DCMAKE_BUILD_TYPE=None >/dev/null
  cmake --build "$old" --target fake_cupti fake_nvml spike >/dev/null
  tar xf dist/memtally-*.tar.gz --strip-components=1 -C "$old"
  patchelf --set-interpreter "$sysroot/ld-2.28.so" --force-rpath --set-rpath "$old/lib/memtally:$sysroot:$toolchain/lib" \
    "$old/bin/memtally" "$old/test-kit/bin/spike"
  add_cupti "$old" "$old/test-kit"
  records "$old/bin/memtally" "$old/test-kit"
}

deb_installs() {
  apt-get install --simulate ./dist/memtally_*.deb >/dev/null
  dpkg-deb --extract dist/memtally_*.deb "$work/root"
  add_cupti "$work/root/usr/local/lib/python3.11/dist-packages"
  records "$work/root/usr/bin/memtally"
  ls "$work"/root/usr/share/{man/man1/memtally.1.gz,zsh/vendor-completions/_memtally,doc/memtally/copyright} >/dev/null
}

wheel_installs() {
  local version pip
  for version in 3.9 3.15; do
    tests/with_python.sh $version python3 -m venv "$work/venv$version"
    pip=("$work/venv$version/bin/pip" --quiet --disable-pip-version-check)
    "${pip[@]}" install --no-index dist/memtally-*.whl
    add_cupti "$work/venv$version/lib/python$version/site-packages"
    records "$work/venv$version/bin/memtally"
    measures "$work/venv$version/bin/python"
    "${pip[@]}" uninstall --yes memtally
    if find "$work/venv$version" -type f -ipath '*memtally*' | grep .; then fail "these were left behind"; fi
  done
  "${pip[@]}" install --no-index --target "$work/target" dist/memtally-*.whl
  add_cupti "$work/target"
  records "$work/target/bin/memtally"
  measures "$work/venv3.9/bin/python" "$work/target"
}

manual_installs() {
  mkdir "$work/home" && cp dist/* "$work/home"
  awk '/^```/ { runs = $0 == "```sh"; next } runs' docs/install.md >"$work/home/commands"
  (cd "$work/home" && HOME=$PWD PIP_NO_INDEX=1 PATH=$work/venv3.9/bin:$PATH bash -e commands >printed)
  grep -q 'Peak of 3.0 GiB' "$work/home/printed" || fail "the commands of docs/install.md gave no report"
}

# With the system's compiler, from the last commit. The build backend comes from the toolchain, in place of an index.
git_url_installs() {
  "$toolchain/bin/python" -m venv --system-site-packages "$work/from-git"
  CUDA_HOME=$toolchain "$work/from-git/bin/pip" install --quiet --no-index --no-build-isolation -Ccmake.build-type=None \
    "git+file://$checkout"
  add_cupti "$(echo "$work"/from-git/lib/python3.*/site-packages)"
  records "$work/from-git/bin/memtally"
  measures "$work/from-git/bin/python"
}

for step in "${steps[@]}"; do
  "$step"
  echo "passed: ${step//_/ }"
done
