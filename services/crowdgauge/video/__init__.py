"""Video input: sources, decoding, frame sampling, and motion and tamper detection."""
