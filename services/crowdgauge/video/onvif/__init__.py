"""ONVIF: finds cameras on the network, and lists their streams."""
