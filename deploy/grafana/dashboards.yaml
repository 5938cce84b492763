apiVersion: 1
providers:
  - {name: crowdgauge, type: file, options: {path: /dashboards}}
