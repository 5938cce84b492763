"""Thread groups, retry backoff and CPU scheduling."""
