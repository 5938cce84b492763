"""Validation recordings behind their operations: video, reports, improvement and export."""
