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

need_cluster() {
  local answer
  answer=$(kubectl get --raw /version --request-timeout=10s 2>&1) ||
    problem "the cluster does not answer (${answer##*$'\n'}): check KUBECONFIG and its current context"
}

# stamp sets what `prpod version` prints.
stamp() {
  PRPOD_COMMIT=$(git -C "$root" rev-parse HEAD 2>/dev/null || true)
  PRPOD_VERSION=${VERSION:-$(git -C "$root" describe --tags --always --dirty 2>/dev/null || true)}
  export PRPOD_COMMIT PRPOD_VERSION
}
