# Streams go on without Redis, and workers refill an empty one, so one copy without a disk will do.
# For new sessions and failover during its restart, point KEEPSIGHT_REDIS at Sentinel or a managed Redis.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: redis
spec:
  replicas: 1
  strategy: {type: Recreate}  # never two directories at once
  selector:
    matchLabels: {role: redis}
  template:
    metadata:
      labels: {role: redis}
    spec:
      containers:
        - name: main
          image: redis:8-alpine
          command: [redis-server, --save, "", --dir, /tmp, --requirepass, $(REDISCLI_AUTH)]
          env:
            - name: REDISCLI_AUTH
              valueFrom: {secretKeyRef: {name: keepsight, key: REDIS_PASSWORD}}
          ports: [{name: redis, containerPort: 6379}]
          resources:
            requests: {cpu: 250m, memory: 512Mi}
            limits: {memory: 4Gi}
          readinessProbe: {exec: {command: [redis-cli, ping]}, periodSeconds: 2}
          livenessProbe: {tcpSocket: {port: redis}, periodSeconds: 10}
---
apiVersion: v1
kind: Service
metadata:
  name: redis
spec:
  selector: {role: redis}
  ports: [{name: redis, port: 6379}]
