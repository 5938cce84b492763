"""The base class of user-facing errors."""


class UserError(Exception):
    """An error that the user can fix.

    Its message is one line that names the cause and contains no secret. Commands print it
    without a traceback.
    """
