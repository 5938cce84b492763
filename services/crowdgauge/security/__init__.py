"""SSRF protection and TLS contexts."""
