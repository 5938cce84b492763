"""Translates connection errors to one-line messages that never contain the camera's URL.

FFmpeg's own errors contain the whole URL, including the password.
"""

import errno
import socket
import ssl

import av

from crowdgauge.errors import UserError

READ_TIMEOUT_SECONDS = 8.0
"""A camera that sends no data for this long is offline."""

READ_TIMEOUT_MESSAGE = f"the camera sent nothing for {READ_TIMEOUT_SECONDS:g} s"


class UnauthorizedError(UserError):
    """The camera rejected the credentials. Many cameras block a client after a few attempts."""


_UNREACHABLE_MESSAGE = "nothing answers at the camera's address"
_ERRNO_MESSAGES: dict[int | None, str] = {
    errno.ECONNREFUSED: "the connection was refused; check the camera's address and port",
    errno.ECONNRESET: "the camera closed the connection",
    errno.EPIPE: "the camera closed the connection",
    errno.EHOSTUNREACH: _UNREACHABLE_MESSAGE,
    errno.ENETUNREACH: _UNREACHABLE_MESSAGE,
    errno.ETIMEDOUT: _UNREACHABLE_MESSAGE,
    errno.EPROTONOSUPPORT: "the camera rejected the transport; try the other of tcp and udp",
    errno.EINVAL: "the camera redirects elsewhere; give the address that it redirects to",
    errno.EIO: "cannot reach the camera; check its host name, and whether it uses TLS",
}


def translate_error(error: av.FFmpegError | OSError) -> UserError:
    match error:
        case av.HTTPUnauthorizedError():
            return UnauthorizedError("the camera rejected the user name or password (401)")
        case av.HTTPForbiddenError():
            return UnauthorizedError("the camera does not let this user see the stream (403)")
        case av.HTTPNotFoundError():
            return UserError("the camera has no stream at that path (404)")
        case av.HTTPBadRequestError():
            return UserError("the camera rejected the request (400); check the stream's path")
        case av.InvalidDataError() | av.EOFError():
            return UserError("the response from that address is not a video stream")
        case socket.gaierror() | ssl.SSLError():
            return UserError(_ERRNO_MESSAGES[errno.EIO])
        case TimeoutError():
            return UserError(_UNREACHABLE_MESSAGE)
    default_message = f"cannot read the camera: {error.strerror}"
    return UserError(_ERRNO_MESSAGES.get(error.errno, default_message))
