"""Push delivery of events to webhooks and MQTT."""
