# The shipped GhostNet-SSD, for rooms and lifts. Far crowds are left out: at 300 pixels their
# heads are specks, and learning them pulls every score down. The staged loss lost in the ablation.
ssd: {staged_loss: false}
threshold: 0.3
augmentation: {crop: 300, sides: [270, 480], mosaic: 0, turn: 0.02, occlude: 0, degrade: 0.2, colour: 0.7}
schedule: {steps: 6000, batch: 16, rate: 0.002}
sets:
  - {id: scut-head-a, folder: scut-head/SCUT_HEAD_Part_A, format: voc, split: trainval, classes: {person: head}, most: 300, weight: 2, zoom: 1.2, research_only: true}
  - {id: scut-head-b, folder: scut-head/SCUT_HEAD_Part_B, format: voc, split: trainval, classes: {person: head}, only: '[1-9]\.jpg', side: 800, weight: 13, research_only: true}
  - {id: hard-hat-workers, format: yolo, split: valid, classes: {0: head, 1: head}, weight: 3}
  - {id: hard-hat-workers-test, folder: hard-hat-workers, format: yolo, split: test, classes: {0: head, 1: head}, weight: 1.5}
  - {id: beijing-brt, format: points, most: 700, weight: 2, overhead: true, research_only: true}
  - {id: overhead-bus-door, format: yolo, classes: {1: head}, side: 480, weight: 0.4, overhead: true}
  - {id: lift-ebike, format: yolo, classes: {0: body}, side: 640, weight: 0.2, research_only: true}
  - {id: human-detection-cctv, format: unlabelled, side: 512, weight: 1, research_only: true}
  - {id: houses, format: empty, side: 480, weight: 1, research_only: true}
  - {id: human-detection-empty, format: empty, side: 640, weight: 1, research_only: true}
  - {id: scenes-doordetect, format: unlabelled, side: 512, weight: 1.5, research_only: true}
  - {id: scenes-sun, format: unlabelled, side: 512, weight: 2, research_only: true}
  - {id: empty-sun, format: empty, only: '[a-p]\.jpg', side: 640, weight: 1.5, research_only: true}
