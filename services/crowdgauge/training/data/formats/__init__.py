"""Readers for the label formats of public datasets and labelling tools. See `reader`."""
