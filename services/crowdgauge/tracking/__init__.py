"""Multi-object tracking and optical flow."""
