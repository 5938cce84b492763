# The first paper's four models, small, each for the same steps on the same crops.
yolo:
  stem_width: 16
  widths: [32, 64, 128, 256]
  neck_widths: [64, 128, 256]
augmentation: {crop: 256, sides: [320, 800], mosaic: 0.5, occlude: 0, degrade: 0}
schedule: {steps: 1000, batch: 48, rate: 0.004}
sets:
  - {id: coco-person-limited, format: yolo, classes: {0: body}, zoom: 0.8}
  - {id: open-images, folder: human-dataset-v2, format: yolo, classes: {0: body, 1: ignore}, only: '^[0-9a-f]{16}_', most: 2400, zoom: 0.6}
