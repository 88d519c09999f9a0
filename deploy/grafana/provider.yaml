apiVersion: 1
providers:
  - {name: dfutag, type: file, options: {path: /etc/grafana/dashboards}}
