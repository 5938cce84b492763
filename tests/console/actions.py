"""Periodic publishing in place of an aggregator, and pointer input on the camera frame."""

import threading
from contextlib import contextmanager


@contextmanager
def run_periodically(action, interval_seconds=0.3):
    """Call `action` every `interval_seconds`, since published states and frames expire."""
    stop_event = threading.Event()

    def repeat_action():
        while not stop_event.wait(interval_seconds):
            action()

    action()
    thread = threading.Thread(target=repeat_action)
    thread.start()
    try:
        yield
    finally:
        stop_event.set()
        thread.join()


def to_page_coordinates(page, x, y):
    box = page.get_by_role("img", name="Live picture").bounding_box()
    return box["x"] + x * box["width"], box["y"] + y * box["height"]


def click_points(page, points):
    for point in points:
        page.mouse.click(*to_page_coordinates(page, *point))


def drag_pointer(page, start, end):
    page.mouse.move(*to_page_coordinates(page, *start))
    page.mouse.down()
    page.mouse.move(*to_page_coordinates(page, *end), steps=3)
    page.mouse.up()
