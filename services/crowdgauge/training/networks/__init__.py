"""PyTorch detector architectures, building blocks and losses."""
