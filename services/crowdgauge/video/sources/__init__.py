"""Cameras, recordings and images as frame sources."""
