"""`crowdgauge analyze`: counts a recording or an image sequence, and writes the output files."""
