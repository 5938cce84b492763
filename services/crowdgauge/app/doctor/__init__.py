"""`crowdgauge doctor`: read-only checks of a site's configuration, servers and cameras."""
