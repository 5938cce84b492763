"""The interface between a detector and the runtime that executes its model."""

from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from crowdgauge.detection.metadata import ModelMetadata
from crowdgauge.errors import UserError


class RuntimeUnavailableError(UserError):
    """The model cannot be run at present. The same call may succeed later."""


class Runtime(Protocol):
    """One loaded model. It is thread-safe. Both members may raise `RuntimeUnavailableError`."""

    @property
    def metadata(self) -> ModelMetadata: ...

    def infer(self, images: NDArray[np.uint8]) -> NDArray[np.float32]:
        """Map a batch of inputs to (batch, 10, candidates). See `detection.metadata`."""
        ...


class RuntimeProvider(Protocol):
    """Provides the runtime of each model, in this process or on a Triton server."""

    def get_runtime(self, model: str | None = None) -> Runtime:
        """Return the runtime of `model`, which all callers share. None is the default model.

        Raises:
            UserError: `model` does not exist, or its file is invalid.
        """
        ...

    def check_readiness(self) -> str | None:
        """Return an error message if no model can be run at present, for a readiness probe."""
        ...

    def close(self) -> None: ...
