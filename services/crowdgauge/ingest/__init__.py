"""The ingest service, which turns cameras into frame streams."""
