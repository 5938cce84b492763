"""Browser and server CPU cost of the console's overview, and its frame rate.

python -m benchmarks.console

Every camera's count changes twice a second. The server is the real API. A thread publishes the
states instead of an aggregator.
"""

import json
import random
import statistics
import tempfile
import time
from contextlib import closing

from crowdgauge.analytics.results import ZoneReading
from tests.api.harness import ADMIN_KEY, ApiServer, SeededStore
from tests.console.actions import run_periodically
from tests.support.browser import Tab, open_chromium
from tests.system.services import make_camera

DURATION_SECONDS = 15
# Scrolls up and down, and returns the milliseconds between consecutive animation frames.
SCROLL_SCRIPT = """async seconds => {
  const timeout = new Promise((_, fail) => setTimeout(fail, 2000 * seconds, "frames stopped"));
  const next = () => Promise.race([new Promise(requestAnimationFrame), timeout]), gaps = [];
  const maxScroll = document.documentElement.scrollHeight - innerHeight, start = await next();
  for (let last = start, now; last - start < 1000 * seconds; last = now) {
    scrollTo(0, maxScroll * Math.sin((last - start) / 1000) ** 2);
    gaps.push((now = await next()) - last);
  }
  return gaps;
}"""


def run_benchmark(browser, camera_count):
    camera_ids = [f"camera-{index}" for index in range(camera_count)]
    site = json.dumps({"cameras": [make_camera(name, "clip.mp4") for name in camera_ids]})

    def publish_states():
        for name in camera_ids:
            person_count = random.randrange(40)
            store.publish_state(
                name,
                count=person_count,
                zones={"left": ZoneReading(person_count, person_count / 10, "C")},
            )

    with (
        tempfile.TemporaryDirectory() as directory,
        closing(SeededStore(f"sqlite:///{directory}/site.db", site)) as store,
        ApiServer(store) as server,
        run_periodically(publish_states, 0.5),
        closing(Tab(browser, viewport={"width": 1920, "height": 1080})) as tab,
    ):
        page = tab.page
        baseline_ms = 1000 * _measure_rates(page, lambda: [time.process_time()])[0]
        page.goto(f"{server.url}/#key={ADMIN_KEY}")
        page.get_by_text(f"{camera_count} of {camera_count}").wait_for()
        cdp_session = page.context.new_cdp_session(page)
        cdp_session.send("Performance.enable", {"timeDomain": "threadTicks"})

        def read_clocks():
            metrics = cdp_session.send("Performance.getMetrics")["metrics"]
            task_seconds = next(
                metric["value"] for metric in metrics if metric["name"] == "TaskDuration"
            )
            return [task_seconds, time.process_time()]

        for view, search in (("all", ""), ("one", camera_ids[-1])):
            page.get_by_role("searchbox").fill(search)
            browser_ms, server_ms = (1000 * rate for rate in _measure_rates(page, read_clocks))
            frame_intervals_ms = page.evaluate(SCROLL_SCRIPT, DURATION_SECONDS)
            costs = f"{browser_ms:.1f} | {server_ms - baseline_ms:.1f}"
            frames = (
                f"{1000 / statistics.mean(frame_intervals_ms):.0f} | {max(frame_intervals_ms):.0f}"
            )
            print(f"| {camera_count} | {view} | {costs} | {frames} |")


def _measure_rates(page, read_clocks):
    page.wait_for_timeout(2000)
    start_values = read_clocks()
    page.wait_for_timeout(1000 * DURATION_SECONDS)
    return [
        (end - start) / DURATION_SECONDS
        for start, end in zip(start_values, read_clocks(), strict=True)
    ]


def main():
    costs = "Browser's main thread, CPU ms/s | Server, added CPU ms/s"
    print(f"| Cameras | Shown | {costs} | Frames a second, scrolling | Longest frame, ms |")
    print("| --- " * 6 + "|")
    with open_chromium() as browser:
        for camera_count in (2, 100):
            run_benchmark(browser, camera_count)


if __name__ == "__main__":
    main()
