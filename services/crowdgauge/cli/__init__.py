"""Argument parsing and printing. The wiring of each command is in `crowdgauge.app`."""
