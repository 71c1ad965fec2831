name: vulncheck
on:
  schedule: [{cron: "17 5 * * 1"}]
  workflow_dispatch:
permissions: {contents: read}
jobs:
  vulncheck:
    runs-on: ubuntu-latest
    steps:
    - uses: actions/checkout@v4
      with: {persist-credentials: false}
    - uses: actions/setup-go@v5
      with: {go-version: stable}
    - run: go install github.com/go-task/task/v3/cmd/task@v3.55.0
    - run: task vulncheck
