#!/usr/bin/env bash
# run.sh KIT chromium|firefox [TEST_FILE...]: tests the page in that browser, headless.
set -euo pipefail
KIT=$(realpath "$1")
cd "$(dirname "$0")"
if ! BROWSER=$(type -P "$2" "$2-browser" "$2-esr" | head -n 1) && [ -z "$BROWSER" ]; then
  echo "SKIPPED: there is no $2 on the PATH."
  exit 77
fi
flock . sh -c '[ -d node_modules/puppeteer-core ] || npm ci --ignore-scripts --no-audit --no-fund --loglevel=error'
shift 2
[ $# -gt 0 ] || set -- ./*.test.js
BROWSER=$BROWSER KIT=$KIT node --test --test-reporter=spec "$@"
