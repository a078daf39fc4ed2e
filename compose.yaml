# The demo shop behind an edge cache. docs/compose.md says how to use it.
x-seckill: &seckill
  image: ${SECKILL_IMAGE:-seckill}
  pull_policy: never
  init: true
  read_only: true
  restart: on-failure
  # Each core that it may use costs memory.
  cpus: 2
  mem_limit: 80m
  volumes: [secrets:/secrets:ro]
  depends_on:
    redis: {condition: service_healthy}
    postgres: {condition: service_healthy}

x-settings: &settings
  PROFILES: ${COMPOSE_PROFILES:-}
  SECKILL_DEMO_URL: http://edge:8080
  SECKILL_TRUSTED_PROXIES: ${SUBNET:-172.29.87}.9,${SUBNET:-172.29.87}.10
  SECKILL_PEERS: http://page:8081,http://orders-1:8081,http://orders-2:8081,http://writer:8081
  SECKILL_CACHE_MEGABYTES: 16
  SECKILL_MAX_BACKLOG: 100000
  SECKILL_MAX_CONNECTIONS: 1100
  # The edge moves a request on to the other instance, and asks no /readyz.
  SECKILL_DRAIN_SECONDS: 0

x-redis: &redis
  image: ${REDIS_IMAGE:-redis:7.4.2-bookworm}
  user: redis
  restart: on-failure
  mem_limit: 192m
  environment:
    PROFILES: ${COMPOSE_PROFILES:-}
    PRIMARY: ${SUBNET:-172.29.87}.20
  healthcheck:
    test: [CMD-SHELL, 'REDISCLI_AUTH=$$(cat /secrets/redis) redis-cli ping | grep -q PONG']
    interval: 2s
    retries: 60
  depends_on:
    secrets: {condition: service_completed_successfully}

x-replica: &replica
  <<: *redis
  profiles: [sentinel]
  command: [sh, /config/redis.sh, replica]

x-sentinel: &sentinel
  <<: *redis
  profiles: [sentinel]
  mem_limit: 24m
  command: [sh, /config/redis.sh, sentinel]

# Addresses are fixed because HAProxy, nginx and Redis look a name up only once.
services:
  secrets:
    image: ${SECKILL_IMAGE:-seckill}
    pull_policy: build
    build:
      context: .
      dockerfile: docker/Dockerfile
      args: &images
        RUST_IMAGE: ${RUST_IMAGE:-rust:1.95.0-bookworm}
        BASE_IMAGE: ${BASE_IMAGE:-debian:12.11-slim}
    user: root
    entrypoint: [sh, /config/secrets.sh]
    environment: {SHOP_PORT: "${SHOP_PORT:-8080}", ADMIN_PORT: "${ADMIN_PORT:-8081}"}
    healthcheck: {disable: true}
    volumes: [secrets:/secrets, ./docker:/config:ro]

  edge:
    image: ${HAPROXY_IMAGE:-haproxy:3.0.11-bookworm}
    user: "65534"
    entrypoint: [haproxy, -db, -f, /config/edge.cfg]
    init: true
    restart: on-failure
    mem_limit: 96m
    volumes: [./docker:/config:ro]
    ports: ["${SHOP_ADDRESS:-127.0.0.1}:${SHOP_PORT:-8080}:8080"]
    networks: {default: {ipv4_address: "${SUBNET:-172.29.87}.10"}}
    healthcheck: {test: [CMD, bash, /config/ready.sh, "8080"], interval: 2s}
    depends_on:
      cache: {condition: service_started}
      orders-1: {condition: service_healthy}
      orders-2: {condition: service_healthy}

  cache:
    image: ${NGINX_IMAGE:-nginx:1.28.0-bookworm}
    user: "65534"
    entrypoint: [nginx, -e, stderr, -c, /config/cache.conf, -g, "daemon off;"]
    restart: on-failure
    mem_limit: 80m
    tmpfs: ["/tmp/nginx:mode=1777"]
    volumes: [./docker:/config:ro]
    networks: {default: {ipv4_address: "${SUBNET:-172.29.87}.9"}}
    depends_on:
      page: {condition: service_healthy}

  page:
    <<: *seckill
    environment: {<<: *settings, SECKILL_ROLE: page}
    networks: {default: {ipv4_address: "${SUBNET:-172.29.87}.11"}}

  orders-1:
    <<: *seckill
    environment: {<<: *settings, SECKILL_ROLE: orders}
    networks: {default: {ipv4_address: "${SUBNET:-172.29.87}.12"}}

  orders-2:
    <<: *seckill
    environment: {<<: *settings, SECKILL_ROLE: orders}
    networks: {default: {ipv4_address: "${SUBNET:-172.29.87}.13"}}

  writer:
    <<: *seckill
    environment: {<<: *settings, SECKILL_ROLE: writer}
    networks: {default: {ipv4_address: "${SUBNET:-172.29.87}.14"}}

  admin:
    <<: *seckill
    environment: {<<: *settings, SECKILL_ROLE: admin}
    ports: ["127.0.0.1:${ADMIN_PORT:-8081}:8081"]
    networks: {default: {ipv4_address: "${SUBNET:-172.29.87}.15"}}

  postgres:
    image: ${POSTGRES_IMAGE:-postgres:17.5-bookworm}
    command: [postgres, -c, shared_buffers=64MB]
    restart: on-failure
    mem_limit: 256m
    # Images keep their data in different places by version, so the place is named here.
    environment: {POSTGRES_USER: seckill, POSTGRES_PASSWORD_FILE: /secrets/postgres, PGDATA: /pgdata}
    volumes: [postgres:/pgdata, secrets:/secrets:ro]
    networks: {default: {ipv4_address: "${SUBNET:-172.29.87}.16"}}
    # Over TCP, which the image's temporary first server does not listen on.
    healthcheck: {test: [CMD, pg_isready, -h, 127.0.0.1, -U, seckill], interval: 2s, retries: 60}
    depends_on:
      secrets: {condition: service_completed_successfully}

  redis:
    <<: *redis
    command: [sh, /config/redis.sh, primary]
    volumes: [redis:/data, secrets:/secrets:ro, ./docker:/config:ro]
    networks: {default: {ipv4_address: "${SUBNET:-172.29.87}.20"}}

  redis-2:
    <<: *replica
    volumes: [redis-2:/data, secrets:/secrets:ro, ./docker:/config:ro]
    networks: {default: {ipv4_address: "${SUBNET:-172.29.87}.21"}}

  redis-3:
    <<: *replica
    volumes: [redis-3:/data, secrets:/secrets:ro, ./docker:/config:ro]
    networks: {default: {ipv4_address: "${SUBNET:-172.29.87}.22"}}

  sentinel-1:
    <<: *sentinel
    volumes: [sentinel-1:/data, secrets:/secrets:ro, ./docker:/config:ro]
    networks: {default: {ipv4_address: "${SUBNET:-172.29.87}.31"}}

  sentinel-2:
    <<: *sentinel
    volumes: [sentinel-2:/data, secrets:/secrets:ro, ./docker:/config:ro]
    networks: {default: {ipv4_address: "${SUBNET:-172.29.87}.32"}}

  sentinel-3:
    <<: *sentinel
    volumes: [sentinel-3:/data, secrets:/secrets:ro, ./docker:/config:ro]
    networks: {default: {ipv4_address: "${SUBNET:-172.29.87}.33"}}

  prometheus:
    profiles: [prometheus]
    image: ${PROMETHEUS_IMAGE:-prom/prometheus:v3.5.0}
    command: [--config.file=/config/prometheus.yml, --storage.tsdb.path=/prometheus]
    mem_limit: 256m
    volumes: [prometheus:/prometheus, metrics-token:/token:ro, ./docker:/config:ro]
    ports: ["127.0.0.1:${PROMETHEUS_PORT:-9090}:9090"]
    depends_on:
      metrics-token: {condition: service_completed_successfully}

  # Prometheus gets a token that can read the metrics and nothing else.
  metrics-token:
    profiles: [prometheus]
    image: ${SECKILL_IMAGE:-seckill}
    pull_policy: never
    user: root
    entrypoint: [sh, /config/metrics-token.sh]
    environment: {SECKILL_ADMIN_URL: "http://admin:8081"}
    healthcheck: {disable: true}
    volumes: [secrets:/secrets:ro, metrics-token:/token, ./docker:/config:ro]
    depends_on:
      admin: {condition: service_healthy}

  # The labs and the checker, which start stores of their own inside this container.
  workshop:
    profiles: [workshop]
    image: ${SECKILL_IMAGE:-seckill}-workshop
    build: {context: ., dockerfile: docker/Dockerfile, target: workshop, args: *images}
    init: true
    network_mode: none
    mem_limit: 1g
    working_dir: /course/python
    # The checker's page about a failure goes where the host can open it.
    environment: {SECKILL_CHECK_PAGE: failure.html, PYTHONDONTWRITEBYTECODE: 1}
    volumes: [./course:/course]

  k6:
    profiles: [k6]
    image: ${K6_IMAGE:-grafana/k6:1.2.3}
    entrypoint: [sh, -c, '. /secrets/env && exec k6 run --quiet --no-usage-report "/scripts/$$0.js" "$$@"']
    command: [journey]
    environment: {SECKILL_URL: "http://edge:8080", SECKILL_ADMIN_URL: "http://admin:8081"}
    volumes: [secrets:/secrets:ro, ./loadtest/k6:/scripts:ro]
    depends_on:
      edge: {condition: service_healthy}
      admin: {condition: service_healthy}

networks:
  default:
    ipam:
      config: [{subnet: "${SUBNET:-172.29.87}.0/24", ip_range: "${SUBNET:-172.29.87}.128/25"}]

volumes:
  secrets:
  postgres:
  redis:
  redis-2:
  redis-3:
  sentinel-1:
  sentinel-2:
  sentinel-3:
  prometheus:
  metrics-token:
