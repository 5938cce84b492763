import threading
from concurrent.futures import ThreadPoolExecutor

from crowdgauge.store.events import (
    EventFilter,
    NewEvent,
    append_events,
    read_events,
    read_log_head,
    start_epoch,
)


def test_events_round_trip(db):
    event = NewEvent("line.crossed", 1_700_000_000.123456, {"line": "门"}, "hall", None, {"a": "b"})
    with db.write() as connection:
        append_events(connection, [event, event])
        first, second = read_events(connection)
    assert (first.number, second.number) == (1, 2)
    assert first.id != second.id
    assert (first.time, first.data, first.labels) == (event.time, event.data, event.labels)


def test_filters_select_matching_events(db):
    with db.write() as connection:
        append_events(
            connection,
            [
                NewEvent("line.crossed", 10, {}, "a"),
                NewEvent("camera.status", 20, {}, "b"),
                NewEvent("space.reset", 30, {}, None, "room"),
            ],
        )

        def read_numbers(after=0, **filter_fields):
            return [
                event.number
                for event in read_events(connection, after, 10, EventFilter(**filter_fields))
            ]

        assert read_numbers(after=1) == [2, 3]
        assert read_numbers(types=["camera.status"]) == [2]
        assert read_numbers(camera_ids=["a"], space_ids=["room"]) == [1, 3]
        assert (
            read_numbers(camera_ids=[], space_ids=["room"])
            == read_numbers(space_ids=["room"])
            == [3]
        )
        assert read_numbers(types=["line.crossed", "space.reset"]) == [1, 3]
        assert read_numbers(camera_ids=[]) == []
        assert read_numbers(since=20, until=30) == [2]
        assert read_events(connection, limit=1, max_number=2, newest_first=True)[0].number == 2


def test_reader_misses_no_event_with_concurrent_writers(db):
    writer_count, commit_count = 4, 25

    def write_events(writer_index):
        for commit_index in range(commit_count):
            with db.write() as connection:
                append_events(
                    connection, [NewEvent("line.crossed", commit_index, {}, str(writer_index))] * 2
                )
                threading.Event().wait(0.002 * ((writer_index + commit_index) % 3))

    received_numbers = []
    with ThreadPoolExecutor(writer_count) as pool:
        futures = [pool.submit(write_events, writer_index) for writer_index in range(writer_count)]
        while True:
            is_final_read = all(future.done() for future in futures)
            with db.read() as connection:
                received_numbers += [
                    event.number
                    for event in read_events(
                        connection, received_numbers[-1] if received_numbers else 0
                    )
                ]
            if is_final_read:
                break
    assert received_numbers == list(range(1, 2 * writer_count * commit_count + 1))


def test_new_epoch_keeps_events(db):
    with db.write() as connection:
        append_events(connection, [NewEvent("line.crossed", 1, {})])
        previous_head, events = read_log_head(connection), read_events(connection)
        start_epoch(connection)
        assert read_log_head(connection).epoch != previous_head.epoch
        assert read_events(connection) == events
