"""The notation of a time in a video, which a tally also accepts."""


def format_video_time(seconds: float) -> str:
    """Return m:ss.s, or h:mm:ss.s from one hour on."""
    minutes, tenths = divmod(round(seconds * 10), 600)
    prefix = f"{minutes // 60}:{minutes % 60:02}" if minutes >= 60 else str(minutes)
    return f"{prefix}:{tenths / 10:04.1f}"
