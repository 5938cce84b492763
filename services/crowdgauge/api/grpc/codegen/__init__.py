"""Generates the .proto files from the operations. Run through proto/generate.py."""
