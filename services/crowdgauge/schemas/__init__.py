"""Response and event models, shared by the API and push delivery."""
