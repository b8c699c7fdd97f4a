version: "2"

run:
  build-tags: [servers, soak]

linters:
  default: standard
  enable:
    - copyloopvar
    - gocritic
    - misspell
    - modernize
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
  settings:
    misspell:
      ignore-rules: [cancelled, cancelling]
  exclusions:
    presets: [std-error-handling]
    rules:
      - path: http/xnet/ # these tests are about x/net's transport, which users still pass as a Base
        text: SA1019

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
