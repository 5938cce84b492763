"""Generates the Python client from the OpenAPI document. Run through proto/generate.py."""
