# A whole site on one Jetson Orin with JetPack 7.2 or later. Its cameras are decoded on the CPU.
# JetPack 6 needs another images.jetson: see docs/tensorrt.md.
aggregator:
  replicas: 1
triton:
  pools:
    cpu: {enabled: false}
    jetson: {enabled: true}
