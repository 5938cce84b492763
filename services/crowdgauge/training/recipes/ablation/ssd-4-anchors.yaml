extends: ssd-5-staged.yaml
ssd: {staged_loss: false}
