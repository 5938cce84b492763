# The whole system on one machine, counting a simulated lobby. See docs/deploy.md.
name: crowdgauge

x-hardened: &hardened
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  logging: {driver: local}

x-crowdgauge: &crowdgauge
  <<: *hardened
  image: crowdgauge:0.1.0
  # Built by the `models` service or loaded from an archive. It is not in any registry.
  pull_policy: never

x-service: &service
  <<: *crowdgauge
  env_file: [{path: .env, required: false}]
  depends_on: [redis, postgres]

x-variables: &variables
  CROWDGAUGE_HOST: 0.0.0.0
  CROWDGAUGE_REDIS_URL: unix:///run/redis/redis.sock
  CROWDGAUGE_DATABASE_URL: postgresql://crowdgauge@/crowdgauge?host=/run/postgresql
  XDG_DATA_HOME: /data
  OTEL_EXPORTER_OTLP_ENDPOINT:

x-export: &export
  <<: *crowdgauge
  restart: "no"
  network_mode: none

# Triton traces only the requests that carry a traceparent header. The aggregator relays its spans.
x-triton: &triton
  <<: *hardened
  user: "10001:10001"
  shm_size: 1gb
  command: >-
    tritonserver --model-repository=/models/repository --disable-auto-complete-config
    --http-address=127.0.0.1 --http-port=8000 --grpc-address=0.0.0.0 --grpc-port=8001
    --metrics-address=0.0.0.0 --metrics-port=8002 --exit-timeout-secs=5
    --trace-config=mode=opentelemetry --trace-config=level=TIMESTAMPS --trace-config=rate=0
    --trace-config=opentelemetry,url=http://aggregator:4318/v1/traces
    --trace-config=opentelemetry,resource=service.name=crowdgauge-triton
  expose: [8000, 8001, 8002]
  healthcheck:
    test: [CMD, python3, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/v2/health/ready')"]
    start_period: 25m

services:
  aggregator:
    <<: *service
    command: [aggregator]
    environment:
      <<: *variables
      CROWDGAUGE_CONFIG: /site/site.yaml
      CROWDGAUGE_PORT: 8080
      CROWDGAUGE_GRPC_PORT: 50051
      CROWDGAUGE_TRITON_URL: ${CROWDGAUGE_TRITON_URL-triton:8001}
      CROWDGAUGE_TRACE_RELAY_PORT: 4318
      CROWDGAUGE_API_KEY:
    expose: [4318]
    ports: ["${LISTEN_ADDRESS:-127.0.0.1}:8080:8080", "${LISTEN_ADDRESS:-127.0.0.1}:50051:50051"]
    volumes: &service-volumes
      - ${SITE_FOLDER:-./deploy/site}:/site:ro
      - keys:/data
      - media:/media
      - redis-socket:/run/redis
      - postgres-socket:/run/postgresql
    healthcheck:
      test: [CMD, python3, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8080/readyz')"]
      start_period: 25m

  ingest:
    <<: *service
    command: [ingest]
    runtime: ${CROWDGAUGE_HARDWARE_DECODING:+nvidia}
    environment:
      <<: *variables
      CROWDGAUGE_METRICS_PORT: 9090
      CROWDGAUGE_HARDWARE_DECODING:
      NVIDIA_VISIBLE_DEVICES: ${CROWDGAUGE_HARDWARE_DECODING:+all}
      NVIDIA_DRIVER_CAPABILITIES: compute,video
    expose: [9090]
    volumes: *service-volumes
    healthcheck:
      test: [CMD, python3, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:9090/readyz')"]
      start_period: 2m

  models:
    <<: *export
    build: {context: ., target: crowdgauge}
    command: export --triton=/models/repository --backend=openvino ${TRITON_MODELS:-}
    volumes: ["models:/models", "${SITE_FOLDER:-./deploy/site}:/site:ro"]

  triton:
    <<: *triton
    image: crowdgauge-triton:0.1.0
    build: {context: ., target: triton}
    pull_policy: never
    depends_on: {models: {condition: service_completed_successfully, restart: true}}
    volumes: ["models:/models"]

  # Redis and PostgreSQL listen only on a Unix socket in a volume, so they need no password.
  redis:
    <<: *hardened
    image: docker.io/library/redis:8.12
    user: redis
    network_mode: none
    entrypoint: [redis-server]
    command: >-
      --save "" --appendonly no --maxmemory 768mb
      --port 0 --unixsocket /data/redis.sock --unixsocketperm 777
    volumes: ["redis-socket:/data"]

  postgres:
    <<: *hardened
    image: ${POSTGRES_IMAGE:-docker.io/library/postgres:18}
    user: postgres
    network_mode: none
    command: [postgres, -h, "", -k, /var/run/postgresql]
    environment: {POSTGRES_USER: crowdgauge, POSTGRES_HOST_AUTH_METHOD: trust}
    shm_size: 256mb
    volumes: ["database:/var/lib/postgresql", "postgres-socket:/var/run/postgresql"]

  # CROWDGAUGE_TRITON_URL=triton-gpu:8001 docker compose --profile gpu up
  models-gpu:
    <<: *export
    profiles: [gpu]
    depends_on: {models: {condition: service_completed_successfully}}
    command: export --triton=/models/repository --backend=tensorrt ${TRITON_MODELS:-gs-yolov5-crowd}
    volumes: ["engines:/models", "${SITE_FOLDER:-./deploy/site}:/site:ro"]

  triton-gpu:
    <<: *triton
    profiles: [gpu]
    image: ${GPU_IMAGE:-nvcr.io/nvidia/tritonserver:26.12-py3}
    runtime: nvidia
    group_add: ["44", "104"] # The video and render groups, for access to a Jetson's GPU.
    environment: {HOME: /tmp}
    depends_on: {models-gpu: {condition: service_completed_successfully, restart: true}}
    entrypoint: [python3, /models/repository/build_engines.py, --cache=/models/cache, --]
    volumes: ["engines:/models"]

  # OTEL_EXPORTER_OTLP_ENDPOINT=http://jaeger:4318 docker compose --profile observe up
  jaeger:
    <<: *hardened
    profiles: [observe]
    image: cr.jaegertracing.io/jaegertracing/jaeger:2.23.0
    ports: ["127.0.0.1:16686:16686"]

  prometheus:
    <<: *hardened
    profiles: [observe]
    image: docker.io/prom/prometheus:v3.17.0
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./deploy/prometheus.yaml:/etc/prometheus/prometheus.yml:ro
      - ./charts/crowdgauge/files/rules.yaml:/etc/prometheus/rules.yaml:ro
      - metrics:/prometheus

  grafana:
    <<: *hardened
    profiles: [observe]
    image: docker.io/grafana/grafana:13.4.1
    ports: ["127.0.0.1:3000:3000"]
    environment:
      # Anonymous read-only access from this host, with no login and no outbound requests.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_SECURITY_DISABLE_GRAVATAR: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_NEWS_NEWS_FEED_ENABLED: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
      GF_PLUGINS_PUBLIC_KEY_RETRIEVAL_DISABLED: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /dashboards/crowdgauge.json
    volumes:
      - ./deploy/grafana/datasources.yaml:/etc/grafana/provisioning/datasources/crowdgauge.yaml:ro
      - ./deploy/grafana/dashboards.yaml:/etc/grafana/provisioning/dashboards/crowdgauge.yaml:ro
      - ./charts/crowdgauge/files/dashboard.json:/dashboards/crowdgauge.json:ro
      - ./charts/crowdgauge/files/fleet-dashboard.json:/dashboards/fleet.json:ro
      - grafana:/var/lib/grafana

volumes:
  database:
  keys:
  media:
  redis-socket:
  postgres-socket:
  models:
  engines:
  metrics:
  grafana:
