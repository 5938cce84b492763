"""The per-camera pipeline: schedule inference, detect, track and count."""
