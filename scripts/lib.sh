# shellcheck shell=bash
# What the scripts share. They run on the bash 3.2 of macOS too.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
problems=()

# problem notes something that is missing. stop_on_problems then names all of them at once.
problem() { problems+=("$1"); }

stop_on_problems() {
  ((${#problems[@]})) || return 0
  echo "Nothing was changed, because:" >&2
  printf -- '- %s\n' "${problems[@]}" >&2
  exit 1
}

need() { command -v "$1" >/dev/null || problem "$1 is not on PATH: install it from $2"; }

need_registry() {
  [[ -n ${KO_DOCKER_REPO:-} ]] ||
    problem "KO_DOCKER_REPO is not set: name a registry that you can push to and the cluster can pull from, or kind.local for kind"
}

# stamp sets what `prpod version` prints: in the variables that .ko.yaml reads, and in link_flags for go build.
stamp() {
  local package=github.com/prpod/prpod/internal/cli/version
  PRPOD_COMMIT=$(git -C "$root" rev-parse HEAD 2>/dev/null || true)
  PRPOD_VERSION=${VERSION:-$(git -C "$root" describe --tags --always --dirty 2>/dev/null || echo devel)}
  export PRPOD_COMMIT PRPOD_VERSION
  # shellcheck disable=SC2034 # the scripts use it
  link_flags="-s -w -X $package.version=$PRPOD_VERSION -X $package.commit=$PRPOD_COMMIT"
}
