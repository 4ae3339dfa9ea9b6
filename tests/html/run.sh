#!/usr/bin/env bash
# run.sh KIT: tests the page in headless Chromium.
set -euo pipefail
cd "$(dirname "$0")"
if ! CHROMIUM=$(type -P chromium chromium-browser | head -n 1) && [ -z "$CHROMIUM" ]; then
  echo "SKIPPED: the page is tested in Chromium, and there is none on the PATH."
  exit 77
fi
[ -d node_modules ] || npm ci --ignore-scripts --no-audit --no-fund --loglevel=error
CHROMIUM=$CHROMIUM KIT=$1 node --test page.test.js
