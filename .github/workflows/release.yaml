name: release
on:
  push: {tags: ["v*"]}
permissions: {contents: write, packages: write}
jobs:
  release:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    env:
      VERSION: ${{ github.ref_name }}
      # A prpod from `go install` looks for its images here: see internal/cli/version.
      KO_DOCKER_REPO: ghcr.io/prpod/prpod
    steps:
    - uses: actions/checkout@v4
      with: {persist-credentials: false}
    - uses: actions/setup-go@v5
      with: {go-version: stable, cache: false}
    - run: go install github.com/go-task/task/v3/cmd/task@v3.55.0 && go install github.com/google/ko@v0.19.1
    - name: Build the archives, and push the images
      env:
        TOKEN: ${{ github.token }}
      run: |
        ko login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
        task release
    - name: Publish them, with checksums.txt
      env:
        GH_TOKEN: ${{ github.token }}
      run: gh release create "$VERSION" dist/* --verify-tag --generate-notes
