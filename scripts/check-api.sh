#!/usr/bin/env bash
# Usage: check-api.sh RELEASED_COMMIT 'MODULE_DIR...' APIDIFF_COMMAND...
# Fails if the working tree has changed a published module's API incompatibly.
set -euo pipefail
cd "$(dirname "$0")/.."
released=$1
dirs=$2
apidiff=("${@:3}")

tmp=$(mktemp -d)
trap 'rm -rf "$tmp"' EXIT
mkdir "$tmp/released"
git archive "$released" | tar -x -C "$tmp/released"

status=0
for dir in $dirs; do
  module=$(go -C $dir list -m)
  if [ ! -f "$tmp/released/$dir/go.mod" ]; then
    echo "$module: new since $released"
    continue
  fi
  (cd "$tmp/released/$dir" && "${apidiff[@]}" -m -w "$tmp/old" "$module")
  (cd $dir && "${apidiff[@]}" -m -w "$tmp/new" "$module")
  breaks=$("${apidiff[@]}" -m -incompatible "$tmp/old" "$tmp/new") # exits 0 either way
  echo "$module: ${breaks:-compatible with $released}"
  [ -z "$breaks" ] || status=1
done
exit $status
