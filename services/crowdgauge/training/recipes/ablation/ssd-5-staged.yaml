# The second paper's changes, one after another, at half width and for the same steps and crops.
ssd: {width: 0.5}
augmentation: {crop: 300, sides: [260, 500], mosaic: 0, tilt: 0, turn: 0, occlude: 0, degrade: 0}
schedule: {steps: 1000, batch: 32, rate: 0.004}
sets:
  - {id: scut-head-b, folder: scut-head/SCUT_HEAD_Part_B, format: voc, split: trainval, classes: {person: head}, only: '[1-9]\.jpg', side: 800, research_only: true}
