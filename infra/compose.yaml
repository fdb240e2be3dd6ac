# The whole system on one machine; see docs/deploying.md. Secrets come from the environment or from .env
# beside this file, and further TREEMEM_* settings from treemem.env.
name: treemem

x-service: &service
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local # rotates, which the default does not

x-servers: &servers
  TREEMEM_KAFKA: kafka:9092
  TREEMEM_DATABASE_URL: postgresql://treemem:${POSTGRES_PASSWORD:?make one with openssl rand -hex 32}@postgres/treemem
  TREEMEM_VALKEY_URL: redis://:${VALKEY_PASSWORD:?make one with openssl rand -hex 32}@valkey:6379/0
  TREEMEM_ARCHIVE: ${ARCHIVE:-/data/archive}

x-role: &role
  <<: *service
  image: treemem:local
  pull_policy: never # migrate builds it
  init: true
  read_only: true
  tmpfs: [/tmp]
  volumes: ["archive:/data/archive", "keys:/data/keys", "models:/data/models"]
  env_file: [{path: treemem.env, required: false}]
  environment: *servers
  depends_on:
    migrate: {condition: service_completed_successfully}
    valkey: {condition: service_healthy}
  stop_grace_period: 30s

x-check: &check
  interval: 15s
  timeout: 20s
  retries: 4
  start_period: 60s

x-worker: &worker
  <<: *role
  healthcheck:
    <<: *check
    test:
      - CMD
      - python
      - -c
      - &ready |
        import http.client, sys
        role = http.client.HTTPConnection("127.0.0.1", int(sys.argv[1]))
        role.request("GET", "/readyz")
        sys.exit(role.getresponse().status != 200)
      - "9420"

services:
  kafka:
    <<: *service
    image: apache/kafka:4.3.2
    user: appuser
    # It has no password, so it publishes no port.
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      <<: *check
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:9092", --list]
    stop_grace_period: 1m

  postgres:
    <<: *service
    image: pgvector/pgvector:pg18
    user: postgres
    # A verbose error would quote the row, and with it a memory's text.
    command: [postgres, --max_connections=300, --shared_buffers=256MB, --jit=off, --log_error_verbosity=terse]
    environment:
      POSTGRES_USER: treemem
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?make one with openssl rand -hex 32}
    volumes: ["postgres:/var/lib/postgresql"]
    shm_size: 256m
    healthcheck:
      <<: *check
      # Over TCP, on which the image's set-up run does not listen.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=treemem]
    stop_grace_period: 1m

  valkey:
    <<: *service
    image: valkey/valkey:9
    user: valkey
    # It holds only the messages that wake workers, so it saves nothing.
    command: [valkey-server, --save, "", --requirepass, "${VALKEY_PASSWORD:?make one with openssl rand -hex 32}"]
    environment:
      REDISCLI_AUTH: ${VALKEY_PASSWORD:?make one with openssl rand -hex 32}
    healthcheck:
      <<: *check
      test: [CMD-SHELL, "valkey-cli ping | grep -q PONG"]

  migrate:
    <<: *role
    build:
      context: ..
      dockerfile: infra/Dockerfile
      args:
        EXTRAS: ${EXTRAS:-server}
    pull_policy: build
    command: [migrate]
    restart: "no"
    depends_on:
      kafka: {condition: service_healthy}
      postgres: {condition: service_healthy}

  api:
    <<: *role
    command: [api, --host, 0.0.0.0, --port, "8420"]
    environment:
      <<: *servers
      TREEMEM_SECRET: ${TREEMEM_SECRET:?make one with openssl rand -hex 32}
    ports: ["127.0.0.1:${API_PORTS:-8420}:8420"]
    healthcheck:
      <<: *check
      test: [CMD, python, -c, *ready, "8420"]

  dispatcher:
    <<: *worker
    command: [dispatcher, --host, 0.0.0.0, --port, "9420"]

  fold:
    <<: *worker
    command: [worker, --queues, fold, --no-projections, --concurrency, "2", --host, 0.0.0.0, --port, "9420"]

  search:
    <<: *worker
    command: [worker, --queues, search, --concurrency, "2", --host, 0.0.0.0, --port, "9420"]

  embed:
    <<: *worker
    command: [worker, --queues, embed, --host, 0.0.0.0, --port, "9420"]

  extract:
    <<: *worker
    command: [worker, --queues, extract, --host, 0.0.0.0, --port, "9420"]
    stop_grace_period: 150s # two calls to the LLM, of a minute each

  upkeep:
    <<: *worker
    command: [worker, --queues, upkeep, --host, 0.0.0.0, --port, "9420"]
    stop_grace_period: 5m # a job is a whole partition

  prometheus:
    <<: *service
    image: prom/prometheus:v3.5.0
    user: nobody
    volumes: ["./prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]
    ports: ["127.0.0.1:9090:9090"]
    healthcheck:
      <<: *check
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9090/-/ready"]

  grafana:
    <<: *service
    image: grafana/grafana:12.1.0
    user: "472"
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?make one with openssl rand -hex 32}
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/treemem.json
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    ports: ["127.0.0.1:3000:3000"]
    depends_on: [prometheus]
    healthcheck:
      <<: *check
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:3000/api/health"]

volumes:
  archive:
  grafana:
  kafka:
  keys:
  models:
  postgres:
  prometheus:
