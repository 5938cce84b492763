"""Snapshots and uploads."""

import base64
import io
import sys

import numpy as np
import pytest
from PIL import Image

from crowdgauge.rendering.blur import blur_heads
from tests.api.harness import SITE_YAML
from tests.detection.markers import draw_markers

HEAD_POSITIONS = [(0.25, 0.3), (0.75, 0.3)]


def encode_image(pixels, image_format="PNG"):
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, image_format)
    return buffer.getvalue()


def measure_sharpness(document, x, y):
    """Return the mean absolute difference of adjacent pixels in the marker at (x, y)."""
    grey = np.asarray(Image.open(io.BytesIO(document["data"])).convert("L"), float)
    row, column = round(y * 360), round(x * 640)
    return np.abs(np.diff(grey[row - 7 : row + 7, column - 7 : column + 7])).mean()


def test_snapshot_blurs_all_heads_unless_admin_disables_it(server, api, store, protocol):
    store.set_site(
        SITE_YAML.replace("labels: {floor: ground}", "ignore: [[[0, 0], [0.5, 0], [0, 1]]]")
    )
    pixels = draw_markers(HEAD_POSITIONS)
    pixels[:, ::2, 2] = 255  # The model ignores the blue channel.
    store.publish_frame(pixels)
    operator = server.create_client(protocol, store.create_key("operator"))

    blurred, sharp = (
        operator.GetSnapshot(camera_id="door"),
        api.GetSnapshot(camera_id="door", blur=False),
    )

    assert blurred["content_type"] == "image/jpeg"
    for head in HEAD_POSITIONS:
        assert measure_sharpness(blurred, *head) < measure_sharpness(sharp, *head) / 10
    store.publish_frame(pixels)
    view = operator.GetView(camera_id="door")
    assert base64.b64decode(view["jpeg_base64"]) == blurred["data"]
    assert [person["head"]["left"] > 0.5 for person in view["people"]] == [True]
    assert operator.expect_error("GetSnapshot", camera_id="door", blur=False).reason == "forbidden"
    (record,) = api.ListAuditRecords()["records"]
    assert record["request"] == {"camera_id": "door", "blur": False}


def test_blur_heads_preserves_input_and_other_pixels():
    noise = np.random.default_rng(0).integers(0, 256, (100, 200, 3), np.uint8)
    original = noise.copy()

    blurred = blur_heads(noise, np.array([[-0.1, -0.1, 0.2, 0.4], [1.5, 0, 1.6, 0.1]]))

    assert np.array_equal(noise, original)
    assert blurred[:40, :40].std() < 8
    assert np.array_equal(blurred[:, 70:], original[:, 70:])


@pytest.mark.parametrize("size", [(640, 360), (360, 640), (1920, 1080)])
def test_undetected_face_is_blurred(server, store, protocol, size):
    # Dark features a quarter of the width of a face that is 15% of the frame's longer side.
    period = round(max(size) * 0.15 / 4)
    rows, columns = np.indices(size[::-1]) * 2 // period
    pattern = np.repeat(((rows + columns) % 2 * 200).astype(np.uint8)[..., None], 3, axis=2)
    store.publish_frame(pattern)
    viewer = server.create_client(protocol, store.create_key("viewer"))

    view = viewer.GetView(camera_id="door")
    store.publish_frame(pattern)
    snapshot = viewer.GetSnapshot(camera_id="door")

    assert view["people"] == []
    for jpeg in (base64.b64decode(view["jpeg_base64"]), snapshot["data"]):
        image = Image.open(io.BytesIO(jpeg))
        assert image.size == size
        assert np.asarray(image).std() < pattern.std() / 10


def test_snapshot_without_recent_frame_fails(api):
    assert api.expect_error("GetSnapshot", camera_id="yard").reason == "no_picture"


def test_upload_is_counted_with_and_without_camera_zones(api):
    image_bytes = encode_image(draw_markers(HEAD_POSITIONS))

    default_result, camera_result = (
        api.CountPicture(picture=image_bytes),
        api.CountPicture(picture=image_bytes, camera_id="door"),
    )

    assert (default_result["count"], default_result["zones"]) == (2, {})
    assert sorted(round(person["head"]["left"], 1) for person in default_result["people"]) == [
        0.2,
        0.7,
    ]
    assert (camera_result["zones"]["mat"]["count"], camera_result["zones"]["mat"]["density"]) == (
        1,
        0.25,
    )


def test_large_upload_creates_no_temporary_file(api):
    noise = np.random.default_rng(0).integers(0, 90, (1500, 2000, 3), np.uint8)
    image_bytes = encode_image(noise, "BMP")
    api.CountPicture(picture=image_bytes)
    tempfile_events = []

    def record_tempfile_event(event, arguments):
        if tempfile_events is not None and event.startswith("tempfile."):
            tempfile_events.append(arguments)

    sys.addaudithook(record_tempfile_event)
    api.CountPicture(picture=image_bytes)
    recorded_events, tempfile_events = tempfile_events, None
    assert recorded_events == []


@pytest.mark.parametrize(
    "create_upload, reason",
    [
        (lambda: b"%PDF-1.7", "invalid"),
        (lambda: encode_image(draw_markers(HEAD_POSITIONS))[:200], "invalid"),
        (lambda: encode_image(np.zeros((8000, 8000), bool)), "invalid"),
        (lambda: bytes(25_000_001), "too_large"),
    ],
    ids=["not an image", "truncated", "too many pixels", "too many bytes"],
)
def test_invalid_upload_is_rejected(api, create_upload, reason):
    assert api.expect_error("CountPicture", picture=create_upload()).reason == reason


def test_multipart_upload_error_explains_expected_body(http):
    assert "not a form" in http.post("/v1/count", files={"file": b"picture"}).json()["detail"]
