"""Wires each command from the lower layers. It does no argument parsing and no printing."""
