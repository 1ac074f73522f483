# nginx, two gateways, workers and Redis on one machine. docs/operations.md has the secrets that it needs.
name: keepsight

x-hardened: &hardened
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-keepsight: &keepsight
  <<: *hardened
  image: keepsight:local
  pull_policy: never
  networks: [inside]
  stop_grace_period: 30s
  environment:
    KEEPSIGHT_REDIS: redis://:${REDIS_PASSWORD:?Set it in docker/.env}@redis:6379/0
    KEEPSIGHT_CLUSTER_SECRET: ${KEEPSIGHT_CLUSTER_SECRET:?Set it in docker/.env}
    KEEPSIGHT_API_KEYS: ${KEEPSIGHT_API_KEYS:?Set it in docker/.env}
    KEEPSIGHT_OPERATOR_KEYS: ${KEEPSIGHT_OPERATOR_KEYS:?Set it in docker/.env}

services:
  balancer:
    <<: *hardened
    image: nginx:1.28-alpine
    user: "101:101"
    entrypoint: [nginx, -p, /tmp, -c, /etc/keepsight/nginx.conf, -e, stderr]
    volumes: ["../deploy/nginx:/etc/keepsight:ro"]
    ports: ["${PUBLISH:-127.0.0.1:8000}:8080"]
    networks: [outside, inside]
    ulimits: {nofile: 20000}
    depends_on: [gateway]

  gateway:
    <<: *keepsight
    build: {context: .., dockerfile: docker/Dockerfile}
    pull_policy: build
    command: [gateway]
    deploy: {replicas: 2}

  worker:
    <<: *keepsight
    command: [worker]
    deploy: {replicas: "${WORKERS:-2}"}

  # With --profile gpu.
  gpu-worker:
    <<: *keepsight
    profiles: [gpu]
    image: keepsight-gpu:local
    build: {context: .., dockerfile: docker/Dockerfile, target: gpu}
    pull_policy: build
    command: [worker, --trackers, "sam2,deepdcf,mdnet,osvos", --warm, sam2, --max-sessions, "32"]
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: 1, capabilities: [gpu]}]

  # Workers hold every session and register it again, so Redis keeps nothing on disk.
  redis:
    <<: *hardened
    image: redis:8-alpine
    user: redis
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?Set it in docker/.env}
    entrypoint: [sh, -c, 'exec redis-server --save "" --dir /tmp --requirepass "$$REDISCLI_AUTH"']
    healthcheck: {test: [CMD, redis-cli, ping], interval: 10s}
    networks: [inside]

networks:
  outside: {}
  inside: {internal: true}
