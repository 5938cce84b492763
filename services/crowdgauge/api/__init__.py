"""The API: operations that are defined once and served over REST and gRPC."""
