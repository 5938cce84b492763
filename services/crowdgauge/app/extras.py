"""Reports a missing optional dependency with its install command."""

from collections.abc import Iterator
from contextlib import contextmanager

from crowdgauge.errors import UserError

_TRAIN_MODULES = ("faster_coco_eval", "huggingface_hub", "safetensors", "scipy", "torch")


@contextmanager
def require_train_extra() -> Iterator[None]:
    """Convert a failed import from the `train` extra to a `UserError`. Also a decorator."""
    try:
        yield
    except ModuleNotFoundError as error:
        module = (error.name or "").partition(".")[0]
        if module not in _TRAIN_MODULES:
            raise
        raise UserError(f"this needs {module}: run pip install 'crowdgauge[train]'") from None
