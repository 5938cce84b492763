"""Training of the detector that takes a frame and its difference from the scene's background."""
