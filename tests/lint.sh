#!/usr/bin/env bash
# lint.sh [FILE...]: formatting and static analysis, of everything or of the C++ files given.
# It needs the build folder that tests/run.sh makes.
set -euo pipefail
cd "$(dirname "$0")/.."
tools/setup.sh git clang-format clang-tidy shellcheck flake8 mypy

sources() { git ls-files --cached --others --exclude-standard "$@"; }

sources '*.cpp' '*.hpp' '*.cu' | xargs clang-format --dry-run --Werror
sources '*.sh' .ci/run | xargs shellcheck
sources '*.py' | xargs /usr/bin/flake8 --max-line-length 120
sources 'inject/*.py' 'examples/*.py' | xargs /usr/bin/mypy --strict --ignore-missing-imports --no-error-summary --cache-dir build/mypy
[ -d tests/html/node_modules ] || npm ci --prefix tests/html --ignore-scripts --no-audit --no-fund --loglevel=error
sources '*.js' | xargs tests/html/node_modules/.bin/eslint --config tests/html/eslint.config.js
tests/html/node_modules/.bin/tsc --project tests/html

# Each file once, though some are compiled twice.
commands=$(mktemp -d)
trap 'rm -r "$commands"' EXIT
python3 -c 'import json, sys; json.dump(list({c["file"]: c for c in reversed(json.load(sys.stdin))}.values()), sys.stdout)' \
  <build/compile_commands.json >"$commands/compile_commands.json"
{ if [ $# -gt 0 ]; then printf '%s\n' "$@"; else sources '*.cpp'; fi; } |
  xargs -n 1 -P "$(nproc)" clang-tidy -p "$commands" --quiet --extra-arg=-Wno-unknown-warning-option 2>&1 |
  { grep -v 'warnings\? generated' || true; }
echo "Formatting and static analysis found nothing."
