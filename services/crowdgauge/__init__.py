"""Live headcounts, crowd density and alerts from a building's cameras."""
