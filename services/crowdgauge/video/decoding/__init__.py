"""Packets to upright RGB frames."""
