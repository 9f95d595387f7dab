global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [rules.yml]

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["alertmanager:9093"]

scrape_configs:
  - job_name: railcast
    # Compose gives this name an address for each worker. Elsewhere, list them in static_configs.
    dns_sd_configs:
      - { names: [worker], type: A, port: 9464 }
