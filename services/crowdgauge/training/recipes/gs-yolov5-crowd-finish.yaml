# The default model's last steps, on a CPU. Give it the first recipe's checkpoint as --start.
extends: gs-yolov5-crowd
augmentation: {crop: 320, mosaic: 0.4}
schedule:
  steps: 5000
  batch: 16
  rate: 0.00015
  warmup_share: 0.05
  final_rate_share: 0.1
  weight_decay: 0.01
  freeze_statistics: true
  lookalike_share: 0.13
