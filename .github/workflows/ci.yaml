name: ci
on:
  push: {branches: [main]}
  pull_request:
permissions: {contents: read}
concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}
jobs:
  test:
    runs-on: ubuntu-latest
    container:
      image: golang:1.26-bookworm # .ci/run installs Debian's packages
      options: --init --shm-size 1g
    timeout-minutes: 90
    steps:
    - uses: actions/checkout@v4
      with:
        fetch-depth: 0 # the upgrade tests build the last release
        persist-credentials: false
    - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
    - uses: mamba-org/setup-micromamba@v2
      with:
        micromamba-binary-path: /usr/local/bin/micromamba
    - uses: actions/cache@v4
      with:
        path: |
          ~/.cache
          /go/pkg/mod
        key: ci-${{ hashFiles('go.sum', '.ci/run') }}
        restore-keys: ci-
    - run: .ci/run
