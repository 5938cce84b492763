"""Skips decoding from the last sampled frame of a group of pictures (GOP) to the next keyframe."""

from collections.abc import Iterable, Iterator
from itertools import chain, pairwise

from crowdgauge.video.clocks import RecordingClock
from crowdgauge.video.decoding.decoder import Decoder, Packet, RawFrame, SkippedFrame
from crowdgauge.video.sampling import FrameSampler

_MAX_BUFFERED_PACKETS = 1000


def decode_with_gop_skipping(
    decoder: Decoder, packets: Iterable[Packet], fps: float | None
) -> Iterator[RawFrame | SkippedFrame]:
    """Yield every frame in order, but decode only those that a frame sampled at `fps` depends on.

    The sampled frames are predicted from the packets' timestamps.
    """
    clock, sampler = RecordingClock(1 / decoder.fps), FrameSampler(fps)
    buffered_packets: list[Packet] = []
    for packet, next_packet in pairwise(chain(packets, [None])):
        assert packet is not None
        if buffered_packets and packet.is_keyframe:
            yield from decoder.skip_packets(buffered_packets)
            buffered_packets = []
        buffered_packets.append(packet)
        timestamps = (
            decoder.pts_to_seconds(packet.pts),
            decoder.pts_to_seconds(next_packet.pts) if next_packet else None,
        )
        is_sampled = sampler.sample_frame(clock.assign_time(*timestamps)) or next_packet is None
        if (
            is_sampled
            or not decoder.can_skip_packets
            or len(buffered_packets) >= _MAX_BUFFERED_PACKETS
        ):
            yield from chain.from_iterable(map(decoder.decode, buffered_packets))
            buffered_packets = []
    yield from decoder.decode(None)
