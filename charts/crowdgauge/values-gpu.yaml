# TensorRT on x86 nodes with NVIDIA's device plugin and its runtime class.
triton:
  pools:
    cpu: {enabled: false}
    gpu: {enabled: true}
