#!/usr/bin/env bash
# Installs the modules at HEAD as a user would, with no replace and no workspace:
# first from a git URL, and then from the zips of a trial release behind a proxy.
set -euo pipefail
repo=$(git -C "$(dirname "$0")" rev-parse --show-toplevel)
root=github.com/robustretry/retry
nested=(retrygrpc retryotel)
generator=$root/cmd/retrygen
trial=v0.999.0 # tagged only in a temporary clone

tmp=$(mktemp -d)
trap 'rm -rf "$tmp"' EXIT
git init -q --bare -b main "$tmp/origin"
git -C "$repo" push -q --tags "$tmp/origin" HEAD:refs/heads/main

# Each way gets an empty module cache, so no trial version reaches the real one.
# That one serves the third-party modules, which saves downloading them again.
others="file://$(go env GOMODCACHE)/cache/download,$(go env GOPROXY)"
export GOWORK=off GOFLAGS='-modcacherw -trimpath -buildvcs=false' GOPROXY=$others

new_module() {
  cd "$(mktemp -d "$tmp/user.XXXXXX")"
  go mod init example.com/user 2>/dev/null
}

# use_everything VERSION
use_everything() {
  new_module
  printf 'package main\nimport "%s"\nfunc main() { _ = retry.Policy{}.Validate() }\n' $root >main.go
  go get "$root@$1"
  go run .
  # Package retry may bring its own internal packages, but no adapter and no other module.
  compiled=$(go list -deps -f '{{if not .Standard}}{{.ImportPath}}{{end}}' . | grep -v "^$root/internal/" | xargs)
  if [ "$compiled" != "$root example.com/user" ]; then
    echo "a program that imports only retry compiles: $compiled" >&2
    exit 1
  fi

  # Alone, a nested module gets the version of the root that it requires.
  for module in "${nested[@]}"; do
    new_module
    go get "$root/$module@$1"
    go build "$root/$module"
  done

  new_module
  git -C "$repo" show HEAD:integration/consumer/main.go >main.go
  go get "$root@$1" $(printf "$root/%s@$1 " "${nested[@]}")
  go get .
  go run .
  GOBIN=$PWD/bin go install "$root/cmd/retrysim@$1"
  bin/retrysim schedule attempts=2

  # The generator, as a tool of a module and then installed by itself.
  new_module
  git -C "$repo" show HEAD:examples/generated/store.go >store.go
  go get "$root@$1"
  go get -tool "$generator@$1"
  go generate
  go run .
  GOBIN=$PWD/bin go install "$generator@$1"
  bin/retrygen -type Store -only GetUser
  go vet .
}

from_git() {
  export GOPRIVATE=${root%/*} GOMODCACHE=$tmp/cache-git
  export GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0="url.file://$tmp/origin.insteadOf" GIT_CONFIG_VALUE_0=https://$root
}

echo "== from a git URL"
(
  from_git
  use_everything main

  # The go command builds the zips, and its download cache is laid out as a proxy.
  for prefix in "" "${nested[@]/%//}" cmd/retrygen/; do
    git -C "$tmp/origin" tag "$prefix$trial" main
  done
  export GOMODCACHE=$tmp/cache-zips
  new_module
  go mod download "$root@$trial" "$generator@$trial" $(printf "$root/%s@$trial " "${nested[@]}")
)
for cache in cache-git cache-zips; do
  mkdir -p "$tmp/proxy/${root%/*}"
  cp -Rf "$tmp/$cache/cache/download/$root" "$tmp/proxy/${root%/*}"
done
rm -rf "$tmp/origin"

echo "== from a proxy"
export GOPROXY=file://$tmp/proxy,$others GONOSUMDB=${root%/*} GOMODCACHE=$tmp/cache-proxy
use_everything $trial
