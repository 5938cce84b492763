"""The transport of frames and latest states, through Redis or in-process."""
