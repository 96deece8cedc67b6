# idemproxy on Redis, before the example charges service:
#
#     docker compose -f conf/compose.yaml up --build
#     curl -i localhost:8080/charges -H 'Idempotency-Key: order-1' --json '{"amount": 100}'

name: idemproxy

services:
  idemproxy:
    build: ..
    environment:
      IDEMPROXY_UPSTREAM_URL: http://127.0.0.1:3000
      IDEMPROXY_STORE_URL: redis://redis:6379
    # Above drain_timeout. Docker's ten seconds would leave slow requests' keys unknown.
    stop_grace_period: 75s
    # Also the order of stopping: the proxy drains while both still run.
    depends_on: [app, redis]
    # A sidecar: it shares the service's network.
    network_mode: service:app
    read_only: true
    cap_drop: [ALL]

  # Your service goes here.
  app:
    image: python:3-slim
    command: [python3, /example/charges.py, "3000"]
    init: true
    # The proxy's ports. The service's own is not published, so nobody can go round the proxy.
    ports:
      - 127.0.0.1:8080:8080
      - 127.0.0.1:9180:9180
    volumes:
      - ../docs/example:/example:ro

  redis:
    image: redis:7
    # A record that Redis evicts or forgets is a request that can run twice.
    command: [--appendonly, "yes", --appendfsync, always, --maxmemory-policy, noeviction]
    volumes:
      - records:/data

volumes:
  records:
