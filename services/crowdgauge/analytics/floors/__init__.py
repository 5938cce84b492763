"""Fuses the cameras of one floor, so that each person is counted once."""
