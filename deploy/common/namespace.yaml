apiVersion: v1
kind: Namespace
metadata:
  name: prpod
  labels:
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/enforce-version: v1.30
