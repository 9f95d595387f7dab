# Everything on one host, published on loopback only, since this Kafka asks for no password.
#   GRAFANA_PASSWORD=... docker compose --file deploy/compose.yml up --build
name: railcast

services:
  kafka:
    image: apache/kafka:4.3.2
    restart: unless-stopped
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: HOST://:9092,INSIDE://:19092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,INSIDE://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,INSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1

  worker:
    image: railcast
    pull_policy: build  # never a stranger's image of the same name
    build: { context: .., dockerfile: deploy/Dockerfile }
    restart: unless-stopped
    depends_on: [kafka]
    deploy: { replicas: 2 }
    stop_grace_period: 1m
    environment: { RAILCAST_CONFIG: /etc/railcast/railcast.toml }
    volumes: ["./worker.toml:/etc/railcast/railcast.toml:ro"]

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]

  alertmanager:
    image: prom/alertmanager:v0.28.1
    restart: unless-stopped
    ports: ["127.0.0.1:9093:9093"]
    volumes:
      - ./prometheus/alertmanager.yml:/etc/alertmanager/alertmanager.yml:ro
      - alertmanager:/alertmanager

  grafana:
    image: grafana/grafana:12.1.0
    restart: unless-stopped
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?choose a password for Grafana's admin}
    volumes:
      - ./grafana/datasource.yml:/etc/grafana/provisioning/datasources/railcast.yml:ro
      - ./grafana/provider.yml:/etc/grafana/provisioning/dashboards/railcast.yml:ro
      - ./grafana/dashboard.json:/etc/grafana/dashboards/railcast.json:ro
      - grafana:/var/lib/grafana

volumes:
  kafka:
  prometheus:
  alertmanager:
  grafana:
