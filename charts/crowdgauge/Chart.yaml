apiVersion: v2
name: crowdgauge
description: Live headcounts, crowd density and alerts from a building's existing cameras
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
