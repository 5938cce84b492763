"""Setting up a floor, and its live plan, with a real leader that fuses simulated people."""

import io
import time
from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageDraw
from playwright.sync_api import expect

from crowdgauge.aggregator.batch import Batch, write_batches
from crowdgauge.aggregator.leader.tasks import LeaderTasks
from crowdgauge.store.checkpoints import claim_checkpoint
from tests.analytics.hall import create_floor_camera, observe_positions
from tests.api.clients import RestClient
from tests.console.actions import click_points, run_periodically
from tests.detection.markers import draw_markers

PLAN_SIZE_M = np.array([32, 20])
QUEUE = [(15 + 0.55 * column, 8 + 0.55 * row) for column in range(5) for row in range(3)]
PEOPLE = [*QUEUE, (4, 5), (7, 12), (7.6, 12.3), (7.2, 12.8), (12, 15), (23, 6), (27, 14)]
SPOTS = [(0.1, 0.1), (0.9, 0.1), (0.9, 0.9), (0.1, 0.9), (0.4, 0.6)]
"""In the frame of a camera that sees x and y from 2 to 18 m."""


def draw_plan():
    image, buffer = Image.new("RGB", (1280, 800), "white"), io.BytesIO()
    for room in ((20, 20, 1260, 780), (20, 20, 260, 200), (1000, 620, 1260, 780)):
        ImageDraw.Draw(image).rectangle(room, outline="#334", width=6)
    image.save(buffer, "PNG")
    return {"name": "plan.png", "mimeType": "image/png", "buffer": buffer.getvalue()}


def click_plan(page, positions_m):
    for x, y in np.divide(positions_m, PLAN_SIZE_M):
        box = page.get_by_role("img", name="Floor plan").bounding_box()
        page.mouse.click(box["x"] + x * box["width"], box["y"] + (1 - y) * box["height"])


def commit_cameras(store, leader, offline_ids):
    site, now = store.read_config().site, time.time()
    store.publish_frame(draw_markers([(0.5, 0.5)]), "west")
    with store.database.write() as connection:
        for camera in (camera for camera in site.cameras if camera.floor):
            is_online = camera.id not in offline_ids
            checkpoint = claim_checkpoint(connection, "owner", camera.id, 1)
            summary = {"status": "online" if is_online else "offline"}
            checkpoint = replace(
                checkpoint, version=checkpoint.version + 1, time=now, summary=summary
            )
            samples = [observe_positions(camera, now, PEOPLE)] if is_online else []
            write_batches(
                connection, [Batch(checkpoint, [], [], floor_samples=samples)], site.timezone
            )
    leader.run_once(1, now)


def test_floor_is_set_up_and_shows_each_person_once(server, store, open_tab):
    api, offline_ids = server.create_client(RestClient), set()
    api.CreateCamera(camera={"id": "west", "source": "rtsp://192.0.2.7/west"})
    leader, tab = LeaderTasks(store.database, nullcontext), open_tab(server.url)
    page = tab.page
    with run_periodically(lambda: commit_cameras(store, leader, offline_ids)):
        tab.click_control("Floors")
        tab.click_control("Add floor")
        page.get_by_label("Name").fill("Ground")
        tab.click_control("Save")
        file_input = page.locator("input[type=file]")
        file_input.set_input_files(draw_plan() | {"buffer": b"%PDF-1.7"})
        expect(page.get_by_role("alert")).to_contain_text("not a PNG, JPEG or WebP image")
        file_input.set_input_files(draw_plan())
        page.get_by_label("Ruler length").fill("16")
        tab.save_screenshot("floor-scale")
        tab.click_control("Save plan")
        expect(tab.get_region("Plan")).to_contain_text("32.0 m by 20.0 m")

        page.get_by_label("Add a camera").select_option("west")
        for x, y in SPOTS:
            click_points(page, [(x, y)])
            click_plan(page, [(2 + 16 * x, 18 - 16 * y)])
        expect(page.get_by_text("The points agree to 0.0")).to_be_visible()
        tab.save_screenshot("floor-calibration")
        tab.click_control("Save")
        tab.click_control("Draw a zone")
        points = api.GetCamera(camera_id="west")["calibration"]["points"]
        assert points[1]["floor"] == pytest.approx([16.4, 16.4], abs=0.1)

        click_plan(page, [(14, 6), (20, 6), (20, 11), (14, 11), (14, 6)])
        page.get_by_label("Name").fill("Queue")
        tab.click_control("Save zone")
        east = create_floor_camera("east", 14, 2, 16, source="rtsp://192.0.2.7/east")
        api.CreateCamera(camera=east.model_dump(mode="json"))
        expect(tab.get_region("Cameras")).to_contain_text("east")
        tab.save_screenshot("floor-setup")

        tab.click_control("Ground")
        expect(page.locator(".people circle")).to_have_count(len(PEOPLE))
        expect(page.get_by_role("link", name="Queue")).to_contain_text(f"{len(QUEUE)} people")
        tab.save_screenshot("floor-live")

        offline_ids.add("east")
        expect(tab.get_region("In view")).to_contain_text("east is not counting")
        expect(page.locator(".people circle")).to_have_count(len(PEOPLE) - 2)
        page.set_viewport_size({"width": 390, "height": 800})
        tab.save_screenshot("floor-live-phone")
        assert page.evaluate("document.documentElement.scrollWidth") == 390

        tab.click_control("Set-up")
        tab.click_control("Add space")
        page.get_by_label("Name").fill("Building")
        page.get_by_label("Count it by").select_option("space")
        page.get_by_role("checkbox", name="Queue").check()
        tab.click_control("Save")
        expect(tab.get_region("Spaces")).to_contain_text("1 space")
    assert tab.errors == []
