"""The operator web console. The build bundles the source in `web/` into `static/`."""
