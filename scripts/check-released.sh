#!/usr/bin/env bash
# Usage: check-released.sh RELEASED_COMMIT
# A user may upgrade the root module alone. This runs the released retrygrpc and retryotel,
# with their own tests, over the root module of the working tree.
set -euo pipefail
cd "$(dirname "$0")/.."
released=$1
root=$PWD

# The released tests that assert a result which the root module has since corrected, as
# "module test: the corrected result". Each must fail, so that this list cannot go stale.
corrected=(
)

tmp=$(mktemp -d)
trap 'rm -rf "$tmp"' EXIT
git archive "$released" retrygrpc retryotel | tar -x -C "$tmp"

for module in retrygrpc retryotel; do
  echo "== $module at $released"
  cd "$tmp/$module"
  go mod edit -replace "github.com/robustretry/retry=$root"
  skip='^$'
  for entry in "${corrected[@]}"; do
    [[ $entry =~ ^$module\ ([^:]+): ]] || continue
    name=${BASH_REMATCH[1]}
    skip+="|^$name\$"
    output=$(go test -mod=mod -run "^$name\$" . 2>&1) || true
    if [[ $output != *"--- FAIL: $name "* ]]; then
      echo "$name is listed as corrected, but did not fail: $output" >&2
      exit 1
    fi
    echo "corrected: $entry"
  done
  go test -mod=mod -skip "$skip" ./...
done
