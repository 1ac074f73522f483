apiVersion: v1
kind: Namespace
metadata:
  name: keepsight
  labels:
    pod-security.kubernetes.io/enforce: restricted
