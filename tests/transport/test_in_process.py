import numpy as np

from crowdgauge.transport import in_process
from crowdgauge.transport.base import START_OFFSET, EncodedState, FrameMessage, StreamOffset
from crowdgauge.vision.frame import Frame


def test_stream_is_bounded_by_bytes():
    transport = in_process.InProcessTransport()
    frame = Frame(np.zeros((2160, 3840, 3), np.uint8), 0, 0, (3840, 2160))
    for sequence in range(1, 301):
        transport.publish_frame("a", FrameMessage(StreamOffset(1, sequence), frame, 0), 300)
    assert len(transport.read_frames({"a": START_OFFSET}, 300, 0)["a"]) == 11


def test_expired_state_releases_its_fencing_token(monkeypatch):
    transport = in_process.InProcessTransport()
    with monkeypatch.context() as patch:
        patch.setattr(in_process, "EXPIRY_SECONDS", -1)
        transport.put_states({"a": EncodedState(9, b"old")})
    assert transport.get_states(["a"]) == {}
    transport.put_states({"a": EncodedState(1, b"new")})
    assert transport.get_states(["a"]) == {"a": EncodedState(1, b"new")}
