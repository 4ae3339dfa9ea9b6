#!/usr/bin/env bash
# with_gdb.sh COMMAND...: runs a command, unless no gdb here can stop a process and write its registers.
set -euo pipefail

# shellcheck disable=SC2016 # The dollar sign is gdb's.
if ! gdb --nx --batch -ex starti -ex 'print $mxcsr ^= 1' /bin/true >/dev/null 2>&1; then
  echo "SKIPPED: there is no gdb here that can control a process."
  exit 77
fi
exec "$@"
