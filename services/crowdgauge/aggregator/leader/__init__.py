"""The tasks that only the replica with the site lease runs: occupancy, retention and delivery."""
