"""From a live RTSP camera to an accuracy report, with the default model on PETS."""

import base64
import io
import json
import re
from datetime import datetime

import av
import numpy as np
import shapely
import yaml
from PIL import Image
from playwright.sync_api import expect

from benchmarks.crossings import read_true_crossings
from crowdgauge.analytics.accuracy import TOLERANCE_SECONDS, TallyMark, compare_crossings
from tests.support.waiting import wait_until
from tests.system.services import API_KEY, Service

RECORDED_SECONDS = 45
PETS_FPS, PETS_SIZE = 7, (768, 576)
THUMBNAIL_SIZE = (96, 72)


def test_pets_report_names_planted_mistakes_and_only_real_errors(
    open_tab, rtsp_server, shared, tmp_path
):
    pets_directory = shared / "data/pets09-s2l1"
    site = yaml.safe_load((pets_directory / "site.yaml").read_text())
    [camera] = site["cameras"]
    camera["source"] = rtsp_server.serve_recording("yard", pets_directory / "video.mp4")
    (tmp_path / "site.yaml").write_text(json.dumps(site))
    settings = {"media_dir": tmp_path / "media", "max_lag_seconds": 25}
    with Service("run", "--config", tmp_path / "site.yaml", **settings) as service:
        wait_until(lambda: service.get_camera_state("yard").get("status") == "online")
        tab = open_tab(service.url, API_KEY)
        route = record_camera(tab, service)
        timeline = service.get(f"{route}/timeline").json()
        frame_times = np.array(timeline["frame_times"])
        source_indices = find_source_indices(service, route, frame_times, pets_directory)
        truth = [
            mark._replace(time=float(frame_times[distances.argmin()]))
            for mark in read_true_crossings(pets_directory)
            if (distances := np.abs(source_indices - mark.time * PETS_FPS)).min() <= 2
        ]
        counted = read_counted_crossings(service, timeline)
        scored_range = (TOLERANCE_SECONDS, frame_times[-1] - TOLERANCE_SECONDS)
        real = compare_crossings(truth, counted, time_range=scored_range)
        assert real.total.matched > real.total.error_count, (source_indices, frame_times)
        tally, planted_disagreements = plant_mistakes(truth, counted, frame_times)

        mark_crossings(tab, tally, frame_times)
        true_counts = mark_heads(tab, timeline, source_indices, pets_directory, camera)
        tab.click_control("Finish tally")
        tab.save_screenshot("tally-finish")
        tab.click_control("Create report")

        expected = sorted(
            [(item.time, item.line, item.direction, item.kind) for item in real.disagreements]
            + planted_disagreements
        )
        check_report_page(tab, expected)
        report = service.get(f"{route}/report").json()
        assert [tuple(item.values()) for item in report["disagreements"]] == expected
        [zone] = report["zones"]
        assert [sample["expected"] for sample in zone["samples"]] == true_counts
        assert zone["mean_absolute_error"] <= 2
        assert tab.errors == []


def record_camera(tab, service):
    tab.page.goto(f"{service.url}/#/cameras/yard")
    tab.click_control("Accuracy")
    tab.save_screenshot("accuracy-empty")
    tab.click_control("Start recording")
    expect(tab.page.get_by_text("is being recorded by environment")).to_be_visible()
    tab.save_screenshot("accuracy-recording")
    [recording] = service.get("/v1/recordings").json()["recordings"]
    route = f"/v1/recordings/{recording['id']}"
    wait_until(
        lambda: (
            tab.page.wait_for_timeout(1000)
            or (service.get(route).json()["duration_seconds"] or 0) >= RECORDED_SECONDS
        ),
        timeout_seconds=3 * RECORDED_SECONDS,
    )
    tab.click_control("Stop")
    tab.click_control("Tally")
    return route


def find_source_indices(service, route, frame_times, pets_directory):
    """Return each recorded frame's index in the source, by its pixels. Frames may be missing."""
    with av.open(pets_directory / "video.mp4") as video:
        source = [frame.reformat(*THUMBNAIL_SIZE, "gray").to_ndarray() for frame in video.decode()]
    source, indices = np.float32(source).reshape(len(source), -1), []
    source -= source.mean(axis=1, keepdims=True)
    source /= np.linalg.norm(source, axis=1, keepdims=True)
    while len(indices) < len(frame_times):
        response = service.get(f"{route}/frames", time_seconds=frame_times[len(indices)])
        for frame in response.json()["frames"]:
            if frame["jpeg_base64"]:
                image = Image.open(io.BytesIO(base64.b64decode(frame["jpeg_base64"])))
                thumbnail = np.float32(image.convert("L").resize(THUMBNAIL_SIZE, Image.BILINEAR))
            indices.append(np.argmax(source @ thumbnail.ravel()))
    return np.array(indices)


def read_counted_crossings(service, timeline):
    """Read them from the event log, which is independent of the recording."""
    start_time = datetime.fromisoformat(timeline["first_frame_at"])
    crossings = [
        TallyMark(
            round((datetime.fromisoformat(event["timestamp"]) - start_time).total_seconds(), 3),
            event["data"]["line"],
            event["data"]["direction"],
        )
        for event in service.get("/v1/events", type="line.crossed", limit=1000).json()["events"]
    ]
    return [mark for mark in crossings if 0 <= mark.time <= timeline["frame_times"][-1]]


def plant_mistakes(truth, counted, frame_times):
    """Omit one crossing and invent two. Return the tally and their disagreements.

    Each is planted away from other crossings, so that it cannot change how those are matched.
    """

    def find_neighbors(mark, crossings):
        return [
            other
            for other in crossings
            if other[1:] == mark[1:] and abs(other.time - mark.time) <= TOLERANCE_SECONDS + 0.01
        ]

    def is_scored(mark):
        return TOLERANCE_SECONDS <= mark.time < frame_times[-1] - TOLERANCE_SECONDS

    def invent_mark(line, direction):
        marks = (TallyMark(float(time), line, direction) for time in frame_times)
        return next(mark for mark in filter(is_scored, marks) if not find_neighbors(mark, counted))

    omitted, its_match = next(
        (mark, neighbors[0])
        for mark in filter(is_scored, truth)
        if len(neighbors := find_neighbors(mark, counted)) == 1
        and is_scored(neighbors[0])
        and find_neighbors(neighbors[0], truth) == [mark]
    )
    invented = [invent_mark("west", "in"), invent_mark("east", "out")]
    tally = sorted(mark for mark in [*truth, *invented] if mark is not omitted)
    return tally, [(*its_match, "extra"), *((*mark, "missed") for mark in invented)]


def mark_crossings(tab, tally, frame_times):
    page = tab.page
    position = page.get_by_role("slider", name="Position")
    expect(page.get_by_role("img", name="Recorded picture")).to_be_visible()
    for key in ("ArrowUp", "Space"):
        page.keyboard.press(key)
    expect(page.get_by_role("radio", name="2×")).to_be_checked()  # noqa: RUF001
    expect(position).not_to_have_value("0")
    for key in ("Space", "i", "Backspace"):
        page.keyboard.press(key)
    for mark_index, mark in enumerate(tally):
        frame_index = np.searchsorted(frame_times, mark.time)
        position.fill(str(max(0, frame_index - 1)))
        if frame_index:
            page.keyboard.press("ArrowRight")
        expect(page.locator(".player")).to_have_attribute("aria-busy", "false")
        page.keyboard.press("1" if mark.line == "west" else "2")
        page.keyboard.press(mark.direction[0])
        if mark_index == len(tally) // 2:
            expect(page.get_by_text("Saved", exact=True)).to_be_visible()
            tab.save_screenshot("tally")
            page.reload()
            expect(position).to_have_value(str(frame_index))
    position.fill(str(len(frame_times) - 1))
    assert page.locator(".boxes").count() == 0


def mark_heads(tab, timeline, source_indices, pets_directory, camera, sample_count=2):
    """Click the true heads of the zone in its first sampled frames. Return their numbers."""
    page, true_counts = tab.page, []
    rows = np.loadtxt(pets_directory / "gt.txt", delimiter=",")
    zone = shapely.Polygon(camera["zones"][0]["polygon"])
    page.get_by_role("tab", name="junction").click()
    for time in timeline["sample_frames"][0]["times"][:sample_count]:
        frame_number = source_indices[timeline["frame_times"].index(time)] + 1
        boxes = rows[(rows[:, 0] == frame_number) & (rows[:, 6] != 0), 2:6] / (PETS_SIZE * 2)
        heads = [
            (left + width / 2, top + height / 10)
            for left, top, width, height in boxes
            if shapely.contains_xy(zone, left + width / 2, top + height)
        ]
        surface = page.get_by_role("button", name="Mark a head")
        expect(surface).to_be_enabled()
        for x, y in heads:
            box = surface.bounding_box()
            surface.click(position={"x": x * box["width"], "y": y * box["height"]})
        # A click on an existing mark removes it, so two heads that overlap leave none.
        true_counts.append(page.locator(".head").count())
        assert true_counts[-1] in (len(heads), len(heads) - 2)
        tab.save_screenshot("tally-heads")
        page.get_by_role("button", name=re.compile("next", re.IGNORECASE)).click()
    return true_counts


def check_report_page(tab, disagreements):
    page = tab.page
    items = tab.get_region("Disagreements").get_by_role("listitem")
    crossing_items = items.filter(has_text=re.compile("Missed|Extra"))
    expect(crossing_items).to_have_text(
        [
            re.compile(f"{kind.title()}: {line}, {direction}$")
            for _, line, direction, kind in disagreements
        ]
    )
    tab.save_screenshot("report")
    time_button = crossing_items.first.get_by_role("button")
    time_text = time_button.text_content()
    assert abs(float(time_text.removeprefix("0:")) - disagreements[0][0]) < 0.06
    time_button.click()
    expect(page.get_by_role("dialog").get_by_role("timer")).to_contain_text(time_text)
    expect(page.get_by_role("dialog").locator(".anchor").first).to_be_visible()
    tab.save_screenshot("report-review")
    page.keyboard.press("Escape")
    page.emulate_media(media="print")
    expect(page.get_by_text("Accepted by")).to_be_visible()
    expect(tab.get_region("Improve")).to_be_hidden()
