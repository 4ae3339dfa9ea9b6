#!/usr/bin/env bash
# Formatting and static analysis.
set -euo pipefail
cd "$(dirname "$0")/.."
tools/setup.sh git clang-format shellcheck flake8 mypy python3-pytest
# Earlier versions run their checks on the system's headers too, which doubles the time.
tools/conda_env.sh .deps/clang clang-tools=22 clang-22

sources() { git ls-files --cached --others --exclude-standard "$@"; }

sources '*.cpp' '*.hpp' '*.cu' | xargs clang-format --dry-run --Werror
tests/check_includes.py
sources '*.sh' .ci/run | xargs shellcheck
sources '*.py' | xargs /usr/bin/flake8 --max-line-length 120
sources 'inject/*.py' 'tools/*.py' 'examples/*.py' |
  xargs /usr/bin/mypy --strict --allow-untyped-decorators --ignore-missing-imports --no-error-summary --cache-dir build-lint/mypy
[ -d tests/html/node_modules ] || npm ci --prefix tests/html --ignore-scripts --no-audit --no-fund --loglevel=error
sources '*.js' | xargs tests/html/node_modules/.bin/eslint --config tests/html/eslint.config.js
tests/html/node_modules/.bin/tsc --project tests/html

# clang-tidy spends most of its time on the libraries' headers, so it is given each target as one unit. It is left to
# GCC to find what is deprecated, since clang finds that in GCC 12's own stable_sort.
cmake -S . -B build-lint -G Ninja -DCMAKE_UNITY_BUILD_BATCH_SIZE=0 >/dev/null
cmake --build build-lint --target tools/page/template.cpp >/dev/null
find build-lint -name 'unity_*.cxx' -printf '%s %p\n' | sort -rn | cut -d ' ' -f 2 |
  cat - <(sources '*/static_runtime.cpp' '*/fake/addresses.cpp') |
  xargs -n 1 -P "$(nproc)" .deps/clang/bin/clang-tidy -p build-lint --quiet \
    --extra-arg=-Wno-{unknown-warning-option,deprecated-declarations} 2>&1 |
  { grep -v 'warnings\? generated' || true; }
echo "Formatting and static analysis found nothing."
