# The paper's blocks throughout, at a small size, finding heads and bodies.
extends: gs-yolov5-crowd
yolo:
  stem_kernel: 6
  stages: [ghost, ghost, ghost, ghost]
  widths: [32, 64, 128, 256]
  depths: [2, 4, 6, 2]
  ghost_expansion: 2
  neck: gs
  neck_widths: [64, 128, 256]
augmentation: {crop: 320}
schedule: {batch: 192, rate: 0.005}
