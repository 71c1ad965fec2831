defaultPlatforms: [linux/amd64, linux/arm64]
defaultLdflags:
- -s -w
- '-X github.com/prpod/prpod/internal/cli/version.version={{ index .Env "PRPOD_VERSION" }}'
- '-X github.com/prpod/prpod/internal/cli/version.commit={{ index .Env "PRPOD_COMMIT" }}'
