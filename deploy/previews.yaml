# The default namespace for previews. It is created once and never applied again, so that a
# later deploy does not undo what the platform team has set on it.
apiVersion: v1
kind: Namespace
metadata:
  name: previews
  labels:
    app.kubernetes.io/part-of: prpod
    pod-security.kubernetes.io/enforce: baseline
    pod-security.kubernetes.io/enforce-version: v1.30
