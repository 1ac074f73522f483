# Build the Keepsight wheel into this folder first; see docs/integrations.md.
metadata:
  name: keepsight
  namespace: cvat
  annotations:
    name: Keepsight
    type: tracker
    spec: ""

spec:
  description: Follows any object from a box, and finds it again when it comes back
  runtime: python:3.11
  handler: main:handler
  eventTimeout: 30s
  # The first start compiles the tracker's kernels.
  readinessTimeoutSeconds: 300
  env:
    - name: KEEPSIGHT_TRACKER
      value: ""

  build:
    image: cvat.keepsight
    baseImage: python:3.11-slim
    directives:
      postCopy:
        - kind: RUN
          value: pip install --no-cache-dir /opt/nuclio/keepsight-*.whl

  triggers:
    http:
      kind: http
      numWorkers: 1
      workerAvailabilityTimeoutMilliseconds: 10000
      attributes:
        maxRequestBodySize: 134217728

  platform:
    attributes:
      restartPolicy:
        name: always
        maximumRetryCount: 3
      mountMode: volume
