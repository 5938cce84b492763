"""A simulated lobby with ground truth, rendered from a fixed camera, for the demo and tests."""
