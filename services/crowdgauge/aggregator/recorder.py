"""The thread that stores this replica's frames of the running validation recordings."""

import threading
import time
from contextlib import suppress

from crowdgauge.aggregator.recording_session import RecordingSession
from crowdgauge.store.database import Database, StoreUnavailableError
from crowdgauge.store.media import MediaError, MediaStorage
from crowdgauge.store.recordings import read_running_recordings

POLL_INTERVAL_SECONDS = 0.5


class Recorder:
    """Follows every running recording, so that one continues here if its camera moves here."""

    def __init__(self, database: Database, media: MediaStorage) -> None:
        self._database = database
        self._media = media
        self._sessions_by_camera: dict[str, RecordingSession] = {}
        # Also those that have ended, until their last segments are indexed.
        self._all_sessions: list[RecordingSession] = []

    def get_session(self, camera_id: str) -> RecordingSession | None:
        """Return None unless the camera is being recorded. Thread-safe."""
        return self._sessions_by_camera.get(camera_id)

    def run(self, stop_event: threading.Event) -> None:
        while not stop_event.is_set():
            with suppress(StoreUnavailableError):
                self._sync_sessions()
            self._write_sessions()
            stop_event.wait(POLL_INTERVAL_SECONDS)
        self._sessions_by_camera = {}
        self._write_sessions()

    def _sync_sessions(self) -> None:
        with self._database.read() as connection:
            recordings = read_running_recordings(connection, time.time())
        sessions = {}
        for camera_id, recording in recordings.items():
            session = self._sessions_by_camera.get(camera_id)
            if session is None or session.recording.id != recording.id:
                session = RecordingSession(recording, self._media)
                self._all_sessions.append(session)
            session.recording, sessions[camera_id] = recording, session
        self._sessions_by_camera = sessions

    def _write_sessions(self) -> None:
        for session in self._all_sessions:
            session.write_frames(is_final=not self._is_running(session))
        # While the database is unavailable, only the small index rows accumulate in memory.
        with suppress(StoreUnavailableError):
            for session in self._all_sessions:
                if session.has_changes:
                    self._save_session(session)
        self._all_sessions = [
            session
            for session in self._all_sessions
            if session.has_changes or self._is_running(session)
        ]

    def _is_running(self, session: RecordingSession) -> bool:
        return self.get_session(session.recording.camera_id) is session

    def _save_session(self, session: RecordingSession) -> None:
        with self._database.write() as connection:
            has_video = session.save_changes(connection)
        session.mark_saved()
        if not has_video:
            # Otherwise the segments that were written since the deletion remain until they expire.
            with suppress(MediaError):
                self._media.delete_collection(session.recording.media_collection)
