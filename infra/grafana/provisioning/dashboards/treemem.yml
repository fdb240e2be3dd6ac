apiVersion: 1
providers:
  - name: treemem
    type: file
    options:
      path: /etc/grafana/dashboards
