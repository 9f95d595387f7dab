apiVersion: 1
providers:
  - name: Railcast
    type: file
    options:
      path: /etc/grafana/dashboards
