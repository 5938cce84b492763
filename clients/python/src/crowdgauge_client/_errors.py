"""The base classes of the client's errors. `errors.py` has one subclass per `reason`."""

from typing import ClassVar

from crowdgauge_client.models import Problem


class CrowdgaugeError(Exception):
    """The base class of every error of this package."""


class ConnectionFailedError(CrowdgaugeError):
    """No usable response arrived. A write may or may not have been applied."""


class ApiError(CrowdgaugeError):
    """An error response. `problem.errors` lists the invalid fields, if there are any."""

    _classes_by_reason: ClassVar[dict[str, type[ApiError]]] = {}

    def __init_subclass__(cls, reason: str | None = None) -> None:
        if reason:
            cls._classes_by_reason[reason] = cls

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.problem = problem
        self.reason = problem.reason
        self.status = problem.status
        self.trace_id = problem.trace_id

    def __str__(self) -> str:
        return self.problem.detail

    @classmethod
    def from_problem(cls, problem: Problem) -> ApiError:
        """Create the subclass for `problem.reason`, or `ApiError` for an unknown reason."""
        return cls._classes_by_reason.get(problem.reason, ApiError)(problem)
