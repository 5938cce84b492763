extends: ssd-3-auxiliary.yaml
ssd: {auxiliary: plain}
