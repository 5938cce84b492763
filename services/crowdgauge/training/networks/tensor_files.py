"""Reads and writes safetensors files with JSON metadata."""

import json
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from crowdgauge.detection.metadata import METADATA_KEY
from crowdgauge.errors import UserError
from crowdgauge.files import write_atomic


def write_tensors(path: Path, tensors: dict[str, Tensor], metadata: dict[str, object]) -> None:
    """Atomically write named `tensors` and JSON-serializable `metadata`."""
    contiguous_tensors = {
        name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()
    }
    write_atomic(path, save(contiguous_tensors, {METADATA_KEY: json.dumps(metadata)}))


def read_tensors(path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """Return the tensors and the metadata that `write_tensors` wrote to `path`."""
    if not path.is_file():
        raise UserError(f"{path} does not exist")
    try:
        with safe_open(path, "pt") as file:
            metadata = json.loads((file.metadata() or {}).get(METADATA_KEY, "{}"))
            return file.get_tensors(), metadata
    except OSError:  # safetensors reports every OSError as a missing file.
        raise UserError(f"cannot read {path}: check its permissions") from None
    except (SafetensorError, ValueError):
        raise UserError(f"{path} is not a safetensors file, or is truncated") from None
