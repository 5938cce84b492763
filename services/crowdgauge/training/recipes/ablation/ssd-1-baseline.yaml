extends: ssd-2-ecoa.yaml
ssd: {attention: se}
