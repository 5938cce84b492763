# A larger site on CPUs only, with autoscaling.
ingest:
  autoscaling: {enabled: true, minReplicas: 2}
aggregator:
  autoscaling: {enabled: true}
triton:
  pools:
    cpu: {replicas: 2}
