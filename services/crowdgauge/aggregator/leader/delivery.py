"""The leader's delivery task: webhooks and MQTT are sent by one replica at a time."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial

from prometheus_client import CollectorRegistry

from crowdgauge.delivery.service import run_delivery
from crowdgauge.delivery.settings import DeliverySettings
from crowdgauge.delivery.telemetry import DeliveryTelemetry
from crowdgauge.store.database import Database
from crowdgauge.telemetry.tracing import Tracer
from crowdgauge.transport.base import Transport
from crowdgauge.vision.frame import Frame

type DeliveryTask = Callable[[], AbstractContextManager[object]]
"""Called once per leadership term. Messages are delivered inside the returned context."""


def create_delivery_task(
    settings: DeliverySettings,
    database: Database,
    transport: Transport[Frame],
    registry: CollectorRegistry,
    tracer: Tracer,
) -> DeliveryTask:
    """All terms share one set of metrics, because `registry` accepts each name only once."""
    return partial(run_delivery, settings, database, transport, DeliveryTelemetry(registry, tracer))
