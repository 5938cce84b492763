# Terms are as each repository or dataset states them. video_sources.jsonl lists the video.
sources:
  scut-head: {repository: SeungyounShin/RFBNet_for_head_detection, commit: e98c8ccb, path: data/SCUT_HEAD, terms: Research only}
  shanghaitech: {repository: guohaoyu110/Crowd-Density-Estimation, commit: 397d176e, path: CVPR_Crowd_Counting/ShanghaiTech_Crowd_Counting_Dataset, terms: Not stated}
  beijing-brt: {repository: XMU-smartdsp/Beijing-BRT-dataset, commit: c6d3e26b, terms: Not stated}
  coco-person: {repository: ProjectsDev01/Human_body_detector_ML, commit: bab03137, path: datasets, terms: Labels CC BY 4.0}
  human-dataset-v2: {repository: brianhuster/human-dataset, commit: 9d1b33dd, terms: Labels CC BY 4.0; drone footage not stated}
  hard-hat-workers: {repository: iprinceyadav/helmet-head-detection, commit: d0f894ed, terms: Stated as public domain}
  inria-person: {repository: YoungYoung619/pedestrian-detection-in-hazy-weather, commit: d78d4c4a, path: dataset/inria_person, terms: Not stated}
  human-detection: {repository: Mouso00/Human-Detection-Dataset-, commit: 56be9d6e, path: human detection dataset, terms: Not stated}
  houses: {repository: emanhamed/Houses-dataset, commit: 5e148219, path: Houses Dataset, terms: Not stated}
  penn-fudan: {repository: swallan/PennFudanPed, commit: ec1d4583, terms: Not stated}
  clothing-co-parsing: {repository: bearpaw/clothing-co-parsing, commit: fe34fb77, terms: Photographs not stated}
  kisa-cctv: {repository: gayoung0512/Intelligence_CCTV, commit: dc7216fd, path: data, terms: Footage not stated}
  sun: {repository: Haejoon-lee/Spatial-Pyramid-Matching-for-Scene-Classification, commit: 4b191717, path: data, terms: Research only}
  lsp-extended: {repository: axelcarlier/lsp, commit: 8fabf318, path: images, terms: Not stated}
  tud-pedestrians: {repository: 1017705117/Pedestrian-behavior-detection-and-prediction, commit: b7e7e2a4, path: VOC2007/JPEGImages, terms: Not stated}
  doordetect: {repository: MiguelARD/DoorDetect-Dataset, commit: 1db107fe, path: images, terms: Not stated}
  imagenet-sample: {repository: EliSchwartz/imagenet-sample-images, commit: bc69043e, terms: Research only}
  mot: {repository: st235/HSE.DeepLearning, commit: 81a620fc, path: data/sequences, terms: Non-commercial}

image_datasets:
  # Cut-out people, for compositing
  - {id: cutouts-coco, directory: coco-person, format: unlabelled, pseudo_labels: [coco-person-limited], key_pattern: '(\d{12})', cutouts: polygons, max_size: 160, quality: 75, weight: 0}
  - {id: cutouts-penn-fudan, directory: penn-fudan/PNGImages, format: unlabelled, pseudo_labels: [penn-fudan], cutouts: penn-fudan, max_size: 192, quality: 75, weight: 0}
  - {id: cutouts-clothing, directory: clothing-co-parsing/photos, format: unlabelled, pseudo_labels: [clothing-co-parsing], cutouts: clothing-co-parsing, max_size: 192, quality: 75, weight: 0}
  # Heads. The points of ShanghaiTech B's IMG_108 belong to another image.
  - {id: shanghaitech-b, directory: shanghaitech/part_B_final/train_data, format: points, key_pattern: '^IMG_(?!108\.)(\d+)', max_size: 1024, quality: 70, scales: [0.55, 1.45], weight: 13}
  - {id: scut-head-b, directory: scut-head/SCUT_HEAD_Part_B, format: voc, split: trainval, classes: {person: head}, max_size: 720, scales: [0.5, 1.35], weight: 11}
  - {id: beijing-brt, directory: beijing-brt, format: beijing-brt, overhead: true, key_pattern: '(\d)-(\d{14})', max_size: 640, scales: [0.5, 1.5], fixed_camera: true, weight: 5}
  - {id: shanghaitech-a, directory: shanghaitech/part_A_final/train_data, format: points, max_images: 220, max_size: 900, quality: 50, scales: [0.7, 1.6], weight: 2.5}
  - {id: scut-head-a, directory: scut-head/SCUT_HEAD_Part_A, format: voc, split: trainval, classes: {person: head}, max_images: 200, max_size: 900, scales: [0.5, 1.3], fixed_camera: true, weight: 2}
  - {id: hard-hat-workers, directory: hard-hat-workers, format: yolo, split: valid, classes: {0: head, 1: head}, max_size: 384, scales: [0.5, 1.4], weight: 4}
  # Bodies
  - {id: coco-person-limited, directory: coco-person, format: yolo, classes: {0: body}, key_pattern: '(\d{12})', scales: [0.55, 1.7], weight: 9}
  - {id: coco, directory: human-dataset-v2, format: yolo, classes: {0: body, 1: ignore}, key_pattern: '^(\d{12})_', scales: [0.55, 1.6], weight: 4.5}
  - {id: inria-person, directory: inria-person, format: voc, max_size: 480, scales: [0.45, 1.3], weight: 4}
  - {id: mot16-11, directory: mot/MOT16-11, format: mot, max_size: 800, scales: [0.45, 1.2], weight: 0.7}
  - {id: overhead-drone, directory: human-dataset-v2, format: yolo, classes: {0: body}, key_pattern: '(\d{4})_MP4-(\d+)', scales: [0.9, 2.2], quality: 75, overhead: true, weight: 0.5}
  # Pseudo-labels only
  - {id: kisa-cctv, directory: kisa-cctv, format: unlabelled, key_pattern: 'C(\d{3})\D*(\d{3})_(\d{3})\D+(\d+)', max_size: 640, fixed_camera: true, weight: 1}
  - {id: human-detection-cctv, directory: human-detection/1, format: unlabelled, key_pattern: '(\d+)', max_size: 448, scales: [0.5, 1.3], weight: 2}
  - {id: tud-pedestrians, directory: tud-pedestrians, format: unlabelled, max_images: 350, scales: [0.5, 1.3], weight: 1.8}
  - {id: lsp-extended, directory: lsp-extended, format: unlabelled, max_images: 800, max_size: 288, scales: [0.5, 1.5], weight: 1}
  - {id: coco-person-rest, directory: coco-person, format: unlabelled, key_pattern: '(\d{12})', max_images: 1800, quality: 50, scales: [0.6, 1.7], composite_scenes: true, weight: 4}
  - {id: imagenet-sample, directory: imagenet-sample, format: unlabelled, key_pattern: '(n\d{8})', max_size: 352, quality: 50, scales: [0.6, 1.6], weight: 1.5}
  - {id: scenes-sun, directory: sun, format: unlabelled, pseudo_labels: [scenes-sun, empty-sun, empty-parks], key_pattern: '(sun_[a-z]+[a-p])\.', quality: 50, scales: [0.6, 1.8], composite_scenes: true, weight: 7}
  - {id: scenes-doordetect, directory: doordetect, format: unlabelled, key_pattern: '([0-9a-f]{16})', max_size: 480, quality: 50, scales: [0.6, 1.8], weight: 4}
  # No people
  - {id: houses, directory: houses, format: empty, max_images: 1400, max_size: 480, quality: 50, scales: [0.6, 1.9], composite_scenes: true, weight: 9}
  - {id: human-detection-empty, directory: human-detection/0, format: empty, max_size: 640, scales: [0.6, 1.7], composite_scenes: true, weight: 7}

generated_datasets:
  - {id: video, scales: [0.55, 1.5], background_dropout: 0.05, weight: 14}
  - {id: composites, scales: [0.7, 1.4], background_dropout: 0, weight: 20}

stages:
  teacher:
    name: fixed-camera-teacher
    scale_factor: 1.3
    schedule: {minutes: 4, batch: 64, rate: 0.001, weight_decay: 0.05, backbone_rate_share: 0.2, warmup_share: 0.04}
  student:
    name: gs-yolov5-crowd
    schedule: {minutes: 20, batch: 192, rate: 0.003, weight_decay: 0.06, final_rate_share: 0.01}
  # For a CPU, from any checkpoint.
  finetune:
    name: gs-yolov5-crowd
    crop_size: 256
    schedule: {steps: 700, batch: 16, rate: 0.00015, warmup_share: 0.04, final_rate_share: 0.05, weight_decay: 0.01, freeze_statistics: true}
