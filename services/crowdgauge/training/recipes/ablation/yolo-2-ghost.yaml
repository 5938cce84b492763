extends: yolo-3-gsconv.yaml
yolo: {neck: csp}
