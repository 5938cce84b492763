"""Real servers and generated video for the tests and benchmarks."""
