# The default model. The model card says where each set is found, and on what terms.
yolo:
  finds: [head, body]
  stem_width: 16
  stem_kernel: 2
  stages: [plain, plain, plain, plain]
  widths: [32, 64, 128, 192]
  depths: [1, 2, 4, 2]
  neck: plain
  neck_widths: [64, 64, 96]
  neck_depth: 1
  activation: relu
  anchors: [[[20, 48]], [[48, 120]], [[140, 260]]]
threshold: 0.4
augmentation: {crop: 384, sides: [320, 960]}
schedule: {steps: 14000, batch: 192, rate: 0.004, weight_decay: 0.08, final_rate_share: 0.02}
sets:
  # Heads
  - {id: scut-head-a, folder: scut-head/SCUT_HEAD_Part_A, format: voc, split: trainval, classes: {person: head}, most: 300, weight: 3, zoom: 1.2, research_only: true}
  - {id: scut-head-b, folder: scut-head/SCUT_HEAD_Part_B, format: voc, split: trainval, classes: {person: head}, only: '[1-9]\.jpg', side: 800, weight: 13, research_only: true}
  - {id: shanghaitech-a, folder: shanghaitech/part_A_final/train_data, format: points, weight: 3, zoom: 1.7, research_only: true}
  - {id: shanghaitech-b, folder: shanghaitech/part_B_final/train_data, format: points, only: '[1-9]\.jpg', weight: 15, zoom: 1.5, research_only: true}
  - {id: hard-hat-workers, format: yolo, split: valid, classes: {0: head, 1: head}, weight: 3, zoom: 0.6}
  - {id: hard-hat-workers-test, folder: hard-hat-workers, format: yolo, split: test, classes: {0: head, 1: head}, weight: 1.5, zoom: 0.6}
  - {id: hard-hat-workers-train, folder: hard-hat-workers, format: yolo, split: train, classes: {0: head, 1: head}, most: 2000, weight: 2, zoom: 0.6}
  - {id: beijing-brt, format: points, most: 700, weight: 4.5, overhead: true, research_only: true}
  - {id: overhead-bus-door, format: yolo, classes: {1: head}, side: 480, weight: 0.4, zoom: 0.4, overhead: true}
  # Bodies
  - {id: coco, folder: human-dataset-v2, format: yolo, classes: {0: body, 1: ignore}, only: '^0000\d{8}_', weight: 4, zoom: 0.7}
  - {id: coco-person-limited, format: yolo, classes: {0: body}, weight: 8, zoom: 0.8}
  - {id: open-images, folder: human-dataset-v2, format: yolo, classes: {0: body, 1: ignore}, only: '^[0-9a-f]{16}_', most: 2400, weight: 3.5, zoom: 0.6}
  - {id: mot16-11, folder: mot/MOT16-11, format: mot, most: 90, side: 960, weight: 1, research_only: true}
  - {id: kitti-17, folder: mot/KITTI-17, format: mot, most: 20, weight: 0.2, research_only: true}
  - {id: inria-person, format: voc, side: 640, weight: 5, zoom: 0.65, research_only: true}
  - {id: kisa-cctv, format: yolo, classes: {0: body}, only: '^(?!C002|C086|C102)', weight: 2, research_only: true}
  - {id: llvip-part, format: yolo, classes: {0: body}, side: 640, most: 75, weight: 0.4, zoom: 0.8, research_only: true}
  - {id: hit-uav-thermal, format: yolo, classes: {0: body}, most: 150, weight: 0.3, zoom: 1.6}
  - {id: overhead-drone, format: yolo, classes: {0: body}, weight: 2.5, zoom: 1.3, overhead: true, research_only: true}
  - {id: overhead-door, format: yolo, classes: {0: body}, side: 480, weight: 0.4, zoom: 0.45, overhead: true}
  - {id: lift-ebike, format: yolo, classes: {0: body}, side: 640, weight: 0.2, zoom: 0.6, research_only: true}
  # Labelled by the teachers alone
  - {id: sample-clips, format: unlabelled, only: '^clip(?!004|050|121|084|151)', side: 800, weight: 6, research_only: true}
  - {id: sample-clips-overhead, folder: sample-clips, format: unlabelled, only: '^clip151', side: 800, weight: 0.2, overhead: true, research_only: true}
  - {id: surveillance-fight, format: unlabelled, side: 640, weight: 4, zoom: 0.8, research_only: true}
  - {id: human-detection-cctv, format: unlabelled, side: 512, weight: 3, zoom: 0.55, research_only: true}
  - {id: tud-pedestrians, format: unlabelled, most: 500, side: 640, weight: 3, zoom: 0.7, research_only: true}
  - {id: penn-fudan, format: unlabelled, side: 512, weight: 0.8, zoom: 0.45, research_only: true}
  - {id: prw-cam6, format: unlabelled, weight: 0.4, zoom: 0.7, research_only: true}
  - {id: prw-samples, format: unlabelled, weight: 0.2, research_only: true}
  - {id: park-path, format: unlabelled, weight: 0.2, research_only: true}
  - {id: coco-person-rest, format: unlabelled, weight: 3, zoom: 0.7}
  - {id: lsp-extended, format: unlabelled, most: 1200, side: 448, weight: 1.2, zoom: 0.6, research_only: true}
  - {id: sbi2015, format: unlabelled, weight: 0.8, zoom: 0.7, research_only: true}
  - {id: camvid, format: unlabelled, weight: 1, research_only: true}
  - {id: clothing-co-parsing, format: unlabelled, most: 800, side: 400, weight: 1.2, zoom: 0.35, research_only: true}
  - {id: stanford40, format: unlabelled, most: 1500, side: 400, weight: 2, zoom: 0.8, research_only: true}
  - {id: flickr8k-part, format: unlabelled, side: 448, weight: 1.8, zoom: 0.6, research_only: true}
  - {id: osie, format: unlabelled, side: 560, weight: 1.5, zoom: 0.7, research_only: true}
  - {id: imagenet-sample, format: unlabelled, side: 384, weight: 1.2, zoom: 0.6, lookalikes_up_to: 1, research_only: true}
  - {id: scenes-sun, format: unlabelled, side: 512, weight: 4.5, zoom: 1, lookalikes_up_to: 0.65, research_only: true}
  - {id: scenes-doordetect, format: unlabelled, side: 512, weight: 2.2, zoom: 0.9, lookalikes_up_to: 1, research_only: true}
  - {id: scenes-inout, format: unlabelled, side: 512, weight: 1.2, zoom: 0.9, lookalikes_up_to: 1, research_only: true}
  - {id: scenes-scene15, format: unlabelled, side: 512, weight: 1, zoom: 0.8, lookalikes_up_to: 1, research_only: true}
  - {id: scenes-ikea, format: unlabelled, side: 512, weight: 0.5, zoom: 0.9, lookalikes_up_to: 1, research_only: true}
  - {id: scenes-grocery, format: unlabelled, side: 512, weight: 0.3, zoom: 0.6, lookalikes_up_to: 1}
  - {id: scenes-dicm, format: unlabelled, side: 512, weight: 0.2, zoom: 1, lookalikes_up_to: 1, research_only: true}
  # Nobody
  - {id: houses, format: empty, side: 480, weight: 3, lookalikes_up_to: 1, research_only: true}
  - {id: human-detection-empty, format: empty, side: 640, weight: 2, lookalikes_up_to: 0.65, research_only: true}
  - {id: empty-sun, format: empty, only: '[a-p]\.jpg', side: 640, weight: 1.8, lookalikes_up_to: 0.65, research_only: true}
  - {id: empty-cones, format: empty, side: 512, weight: 0.5, zoom: 0.6, lookalikes_up_to: 1, research_only: true}
  - {id: empty-parks, format: empty, side: 640, weight: 0.3, lookalikes_up_to: 0.65, research_only: true}
