version: "2"
run:
  build-tags: [cluster]
linters:
  enable: [bodyclose, copyloopvar, errorlint, gocritic, gosec, misspell, nilerr, noctx, nolintlint, revive, unconvert, unparam, usestdlibvars]
  exclusions:
    presets: [common-false-positives, std-error-handling]
    rules:
    # Tests and the demo start programs and open ports of their own choosing, and end them themselves.
    - path: ^(test/|cmd/demo/)|_test\.go$
      linters: [gosec, noctx, bodyclose]
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/prpod/prpod]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
