# GhostNet-SSD as its paper trains it. The paper's lift images are private: add your own set,
# marked `own: true`, and it gives six of every 32 crops.
ssd: {}
augmentation: {crop: 300, sides: [240, 640], mosaic: 0, tilt: 0, turn: 0, occlude: 0}
schedule:
  epochs: 200
  batch: 32
  own_share: 0.1875
  optimiser: sgd
  rate: 0.01
  warmup_share: 0.015
  weight_decay: 0.005
sets:
  - {id: scut-head, format: voc, split: trainval, classes: {person: head}, research_only: true}
  - {id: crowdhuman, format: crowdhuman, split: train, research_only: true}
