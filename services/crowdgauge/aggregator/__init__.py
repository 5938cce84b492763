"""The aggregator service, which turns frame streams into committed counts."""
