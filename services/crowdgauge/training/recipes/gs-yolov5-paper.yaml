# GS-YOLOv5 as its paper trains it, on WiderPerson. The paper then tests on CrowdHuman.
yolo: {}
augmentation: {crop: 640, sides: [320, 960], mosaic: 1, mixup: 0.1, tilt: 0, turn: 0, occlude: 0, degrade: 0, grey: 0}
schedule:
  epochs: 300
  batch: 8
  optimiser: sgd
  rate: 0.01
  final_rate_share: 0.1
  warmup_share: 0.01
  weight_decay: 0.0005
sets:
  - {id: widerperson, format: widerperson, split: train, research_only: true}
