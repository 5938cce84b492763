"""Walkers whom the model misses degrade the camera's quality on every interface."""

import json
import subprocess
from contextlib import closing

from playwright.sync_api import expect

from crowdgauge.rendering.video_writer import VideoWriter
from tests.detection.markers import write_marker_model
from tests.pipeline.test_quality import create_frames, draw_undetected_walkers
from tests.support.waiting import wait_until
from tests.system.services import API_KEY, CROWDGAUGE, Service


def run_json_command(*arguments):
    output = subprocess.run([*CROWDGAUGE, *arguments, "--json"], capture_output=True, text=True)
    return [json.loads(line) for line in output.stdout.splitlines()]


def test_missed_walkers_degrade_the_quality(open_tab, tmp_path):
    video_path, model = tmp_path / "hall.mp4", write_marker_model(tmp_path / "markers.onnx")
    with closing(VideoWriter(video_path, 5)) as writer:
        for frame in create_frames(draw_undetected_walkers, seconds=8):
            frame.pixels[:20, ::16] = 120  # A blank image would have no count.
            writer.write(frame.pixels, frame.time)
    quality = run_json_command("analyze", video_path, "--model", model)[-1]["quality"]
    assert quality["status"] == "degraded"
    assert [reason["code"] for reason in quality["reasons"]] == ["unexplained_motion"]

    data_directory = tmp_path / "data"
    with Service("run", video_path, model=model, data_dir=data_directory) as service:
        wait_until(lambda: service.get_camera_state("hall").get("quality") == quality)
        assert service.get_camera_state("hall")["status"] == "online"
        assert service.get_metric("crowdgauge_camera_degraded") == 1
        tab = open_tab(service.url, API_KEY)
        tab.page.get_by_text("Counts may be wrong").click()
        expect(tab.page.get_by_text("move like people are not detected")).to_be_visible()
        tab.save_screenshot("quality-degraded")
        findings = run_json_command("doctor", "--data-dir", data_directory, "--model", model)
    (finding,) = (finding for finding in findings if finding["check"] == "camera hall")
    assert (finding["result"], finding["mend"]) == ("warning", quality["reasons"][0]["detail"])
