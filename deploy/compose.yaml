# Valkey, workers that wait for seeds, and scrapyd. See docs/scrapyd.md.
name: coletor

x-coletor: &coletor
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  init: true
  restart: unless-stopped
  # Longer than COLETOR_DRAIN_SECONDS.
  stop_grace_period: 30s
  volumes:
    - data:/data
  depends_on:
    valkey:
      condition: service_healthy

services:
  valkey:
    image: valkey/valkey:8
    command: [valkey-server, --appendonly, "yes", --appendfsync, always, --maxmemory-policy, noeviction]
    restart: unless-stopped
    volumes:
      - frontier:/data
    healthcheck:
      test: [CMD-SHELL, valkey-cli ping | grep PONG]
      interval: 2s
      retries: 60

  worker:
    <<: *coletor
    command: [crawl, "${SPIDER:-free}"]
    environment:
      REDIS_URL: redis://valkey:6379/0
    deploy:
      replicas: 2

  scrapyd:
    <<: *coletor
    entrypoint: [/usr/src/coletor/deploy/scrapyd/start]
    environment:
      REDIS_URL: redis://valkey:6379/0
      # Inside the container only: the port is published on the host's loopback.
      SCRAPYD_BIND_ADDRESS: 0.0.0.0
      SCRAPYD_PASSWORD: ${SCRAPYD_PASSWORD:-}
    ports:
      - 127.0.0.1:6800:6800

volumes:
  data:
  frontier:
