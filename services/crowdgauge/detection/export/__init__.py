"""Export of models to a Triton model repository."""
