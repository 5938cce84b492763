"""`crowdgauge audit`: compares the crossings counted in a recording with a tally."""
