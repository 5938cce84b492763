"""Model checkpoints: weights and a `ModelSpec` in a safetensors file, which holds no code."""

from dataclasses import asdict, dataclass
from pathlib import Path

from pydantic import TypeAdapter

from crowdgauge.detection.models import WEIGHTS_DIRECTORY
from crowdgauge.errors import UserError
from crowdgauge.training.networks.ancestry import UNKNOWN_ANCESTRY, Ancestry, parse_ancestry
from crowdgauge.training.networks.base import Network
from crowdgauge.training.networks.ssd import GhostNetSsd
from crowdgauge.training.networks.ssd_config import SsdConfig
from crowdgauge.training.networks.tensor_files import read_tensors, write_tensors
from crowdgauge.training.networks.yolo import Yolo
from crowdgauge.training.networks.yolo_config import YoloConfig

FORMAT_VERSION = 1
CHECKPOINT_SUFFIX = ".safetensors"


@dataclass(frozen=True)
class ModelSpec:
    """The configuration stored in a checkpoint. Exactly one of `yolo` and `ssd` is set.

    The field names are stored keys.

    Attributes:
        threshold: The minimum score at which a detection is counted.
        side: The default input size of a YOLO: the long side, in pixels.
    """

    name: str
    yolo: YoloConfig | None = None
    ssd: SsdConfig | None = None
    threshold: float = 0.4
    side: int = 640

    def build_network(self) -> Network:
        """Return the network with randomly initialized weights."""
        return GhostNetSsd(self.ssd) if self.ssd else Yolo(self.yolo or YoloConfig())


def find_checkpoint(model: str) -> Path:
    """Resolve `model`, a checkpoint path or the name of a bundled model, to a path."""
    if model.lower().endswith(CHECKPOINT_SUFFIX):
        return Path(model)
    bundled_paths = {
        path.stem: path for path in sorted(WEIGHTS_DIRECTORY.glob(f"*{CHECKPOINT_SUFFIX}"))
    }
    if model not in bundled_paths:
        names = ", ".join(bundled_paths)
        raise UserError(f"{model} is not a checkpoint: use {names}, or a {CHECKPOINT_SUFFIX} file")
    return bundled_paths[model]


def save_checkpoint(
    path: Path,
    spec: ModelSpec,
    network: Network,
    ancestry: Ancestry = UNKNOWN_ANCESTRY,
    **metadata: object,
) -> None:
    """Write the weights, in FP16 where `ndim` > 1. `read_tensors` returns `metadata`."""
    weights = {
        name: weight.half() if weight.ndim > 1 else weight
        for name, weight in network.state_dict().items()
    }
    metadata |= {"format": FORMAT_VERSION, "design": asdict(spec), "ancestry": ancestry.serialize()}
    write_tensors(path, weights, metadata)


def read_ancestry(path: Path) -> Ancestry:
    """Return the ancestry of a checkpoint, or of a run's progress file."""
    return parse_ancestry(read_tensors(path)[1].get("ancestry"))


def load_checkpoint(path: Path) -> tuple[ModelSpec, Network]:
    """Return the model spec, and its network on the CPU in evaluation mode."""
    weights, metadata = read_tensors(path)
    try:
        if metadata["format"] != FORMAT_VERSION:
            raise UserError(f"{path} was written by a later crowdgauge: upgrade to read it")
        spec = TypeAdapter(ModelSpec).validate_python(metadata["design"])
        network = spec.build_network()
        network.load_state_dict(weights)
    except (KeyError, ValueError, RuntimeError):
        raise UserError(f"{path} is not a checkpoint that `crowdgauge train` wrote") from None
    return spec, network.eval()
