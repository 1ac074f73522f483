# Workers for the deep trackers, one a GPU. Add this file to the resources of kustomization.yaml.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: gpu-worker
spec:
  replicas: 1
  selector:
    matchLabels: {role: gpu-worker}
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}  # needs no spare GPU; sessions wait for the new worker if it is alone
  template:
    metadata:
      labels: {role: gpu-worker}
    spec:
      terminationGracePeriodSeconds: 30  # longer than --drain-timeout-s
      tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
      containers:
        - name: main
          image: keepsight-gpu
          args: [worker, --trackers, "sam2,deepdcf,mdnet,osvos", --warm, sam2, --max-sessions, "32"]
          envFrom: [{secretRef: {name: keepsight}}]
          env:
            - name: KEEPSIGHT_ADVERTISE
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
          ports: [{name: http, containerPort: 8000}]
          resources:
            requests: {cpu: "2", memory: 4Gi}
            limits: {memory: 8Gi, nvidia.com/gpu: "1"}
          startupProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 1, failureThreshold: 180}
          readinessProbe: {httpGet: {path: /readyz, port: http}, periodSeconds: 2, timeoutSeconds: 2}
          livenessProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 10, timeoutSeconds: 5}
