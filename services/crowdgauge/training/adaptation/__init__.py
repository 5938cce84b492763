"""`crowdgauge adapt`: fine-tuning for one camera, with the fixed-camera training code."""
