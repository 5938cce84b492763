extends: yolo-2-ghost.yaml
yolo: {stages: [csp, csp, csp, csp], depths: [1, 2, 3, 1]}
