extends: ssd-4-anchors.yaml
ssd: {anchors: ssd}
