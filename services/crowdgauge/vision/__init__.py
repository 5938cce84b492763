"""Types and array operations shared by video, detection and tracking."""
