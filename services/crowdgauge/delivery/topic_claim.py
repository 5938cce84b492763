"""A site's claim on its MQTT topics, which keeps a second site with the same id off them."""

import socket
import time
from typing import Self

import msgspec

CLAIM_EXPIRY_SECONDS = 60
"""Long enough for a restart. The holder republishes its claim well before it expires."""


class TopicClaim(msgspec.Struct, frozen=True):
    """The retained payload of `PREFIX/SITE/owner`.

    Attributes:
        instance: The event log's epoch, which all replicas of one site share.
        since: The Unix time of the claim. The older of two claims wins.
    """

    instance: str
    since: float
    host: str

    @classmethod
    def create(cls, instance: str) -> Self:
        return cls(instance, time.time(), socket.gethostname())

    @classmethod
    def parse(cls, payload: bytes) -> Self | None:
        try:
            return msgspec.json.decode(payload, type=cls)
        except msgspec.DecodeError:
            return None

    def encode(self) -> bytes:
        return msgspec.json.encode(self)

    def overrides(self, other: TopicClaim) -> bool:
        is_older = (self.since, self.instance) < (other.since, other.instance)
        return self.instance != other.instance and is_older

    def describe_conflict(self, topic_prefix: str) -> str:
        return (
            f"another site, on the host {self.host[:64]!r}, publishes to {topic_prefix}/; "
            "give each site its own site.id"
        )
