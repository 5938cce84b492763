extends: yolo-4-siou.yaml
yolo: {box_loss: ciou}
