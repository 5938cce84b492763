# The first paper's baseline, YOLOv5m.
extends: gs-yolov5-paper
yolo: {stages: [csp, csp, csp, csp], neck: csp, neck_depth: 2, box_loss: ciou}
