global: {scrape_interval: 15s, evaluation_interval: 15s}
rule_files: [rules.yaml]
scrape_configs:
  - job_name: crowdgauge
    static_configs:
      - targets: ["ingest:9090", "aggregator:8080", "triton:8002"]
    # Resolves only while the gpu profile runs.
    dns_sd_configs:
      - {names: [triton-gpu], type: A, port: 8002}
    relabel_configs:
      # The id in site/site.yaml. The services label their own metrics; this adds Triton's and `up`.
      - {target_label: site, replacement: demo}
    metric_relabel_configs:
      - {action: labeldrop, regex: exported_site}
