#!/bin/sh
# Judges a boot by a marker set. Call it through a symbolic link named after the proof:
#
#   DIR/NAME.sh assert KERNEL_LOG TERMINAL_LOG STATUS
#
# reads DIR/proofs/NAME.markers, and exits 0 (passed), 1 (failed), 2 (bad input) or 3 (stalled).
set -eu

if [ $# -ne 4 ] || [ "$1" != assert ]; then
  echo "usage: $0 assert KERNEL_LOG TERMINAL_LOG STATUS" >&2
  exit 2
fi
shift
exec "${BOOTPROOF:-bootproof}" assert -- "$(dirname -- "$0")/proofs/$(basename -- "$0" .sh).markers" "$@"
