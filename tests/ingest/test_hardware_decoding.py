from crowdgauge.transport.in_process import InProcessTransport
from tests.ingest.replicas import IngestReplica


def test_hardware_decoding_reads_cameras_and_logs_device_once(
    database, rtsp_server, lobby_mp4, caplog
):
    caplog.set_level("INFO", "crowdgauge.video.decoding.hardware")
    with IngestReplica(database, InProcessTransport(), hardware_decoding=True) as ingest:
        for camera_id in ("east", "west"):
            ingest.put_camera(camera_id, rtsp_server.serve_recording(camera_id, lobby_mp4))
            ingest.wait_for_status(camera_id, "online")
            assert ingest.read_next_frame(camera_id).frame.pixels.shape == (360, 640, 3)
    assert caplog.text.count("Decoding on the") == 1
