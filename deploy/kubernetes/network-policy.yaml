# Nothing comes in but what is named below, and nothing goes out but to these pods and DNS.
# A Redis outside the namespace needs an egress rule of its own.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: closed
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
  egress:
    - to: [{podSelector: {}}]
    - to: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: kube-system}}}]
      ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: gateway
spec:
  podSelector: {matchLabels: {role: gateway}}
  ingress:
    - ports: [{port: http}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: worker
spec:
  podSelector: {matchExpressions: [{key: role, operator: In, values: [worker, gpu-worker]}]}
  ingress:
    - from:
        - podSelector: {matchExpressions: [{key: role, operator: In, values: [gateway, worker, gpu-worker]}]}
        - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}
      ports: [{port: http}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: redis
spec:
  podSelector: {matchLabels: {role: redis}}
  ingress:
    - from: [{podSelector: {matchExpressions: [{key: role, operator: In, values: [gateway, worker, gpu-worker]}]}}]
      ports: [{port: redis}]
