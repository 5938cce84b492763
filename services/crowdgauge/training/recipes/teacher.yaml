# Too slow to ship. It learns from people's labels and DETR's, then labels what those leave out.
extends: gs-yolov5-crowd
yolo:
  stem_width: 64
  stem_kernel: 7
  stages: [resnet, resnet, resnet, resnet]
  widths: [256, 512, 1024, 2048]
  depths: [3, 4, 6, 3]
  neck_widths: [192, 256, 256]
  neck_depth: 2
pretrained_backbone: true
side: 960
augmentation: {sides: [480, 1280], colour: 0.7, degrade: 0.3}
schedule: {steps: 2400, batch: 64, rate: 0.001, weight_decay: 0.05, backbone_rate_share: 0.2, warmup_share: 0.04}
