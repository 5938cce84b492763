"""Counts, crossings, occupancy and alerts, computed from tracks with no I/O and no clock."""
