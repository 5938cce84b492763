"""Converts the services' options to the settings of push delivery."""

from crowdgauge.app.options import ApiOptions
from crowdgauge.delivery.settings import DeliverySettings


def create_delivery_settings(options: ApiOptions) -> DeliverySettings:
    return DeliverySettings(
        mqtt_url=options.mqtt_url,
        mqtt_ca=options.mqtt_ca,
        mqtt_cert=options.mqtt_cert,
        mqtt_key=options.mqtt_key,
        mqtt_discovery_prefix=options.mqtt_discovery_prefix,
        webhook_ca=options.webhook_ca,
        allow_loopback=options.allow_loopback,
    )
