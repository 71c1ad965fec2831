defaultPlatforms: [linux/amd64, linux/arm64]
defaultLdflags:
- -s -w
- '-X github.com/prpod/prpod/internal/version.version={{ index .Env "PRPOD_VERSION" }}'
- '-X github.com/prpod/prpod/internal/version.commit={{ index .Env "PRPOD_COMMIT" }}'
