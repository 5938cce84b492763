"""Inference runtimes: OpenVINO in this process, or a Triton server."""
