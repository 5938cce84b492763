"""A YOLO whose stem takes a fourth channel: the frame's difference from the background."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from torch.nn import functional

from crowdgauge.errors import UserError
from crowdgauge.training.labels.detr import DETR_REPOSITORY, DetrTeacher, load_pretrained_backbone
from crowdgauge.training.networks import checkpoint
from crowdgauge.training.networks.ancestry import Ancestry, parse_ancestry
from crowdgauge.training.networks.base import Network
from crowdgauge.training.networks.tensor_files import read_tensors
from crowdgauge.training.recipe import load_recipe

STEM_WEIGHT = "backbone.stem.conv.weight"
PRETRAINED_TEACHER = "pretrained-teacher"


class Checkpoint(NamedTuple):
    """A four-channel network. `history` names its initial weights, then each training run."""

    spec: checkpoint.ModelSpec
    network: Network
    ancestry: Ancestry
    history: list[str]

    def save(self, path: Path) -> None:
        checkpoint.save_checkpoint(
            path, self.spec, self.network, self.ancestry, history=self.history
        )


def load_checkpoint(model: str | Path) -> Checkpoint:
    """Load a checkpoint file, a bundled model or `PRETRAINED_TEACHER`, with four channels."""
    if model == PRETRAINED_TEACHER:
        spec = load_recipe("teacher").model_spec
        network = spec.build_network()
        load_pretrained_backbone(network.get_submodule("backbone"))
        ancestry, history = DetrTeacher.ancestry, [f"backbone of {DETR_REPOSITORY}"]
    else:
        path = checkpoint.find_checkpoint(str(model))
        spec, network = checkpoint.load_checkpoint(path)
        _, metadata = read_tensors(path)
        ancestry = parse_ancestry(metadata.get("ancestry"))
        history = metadata.get("history", [spec.name])
    return Checkpoint(*_add_difference_channel(spec, network), ancestry, history)


def _add_difference_channel(
    spec: checkpoint.ModelSpec, network: Network
) -> tuple[checkpoint.ModelSpec, Network]:
    """Return a copy with a fourth input channel, whose weights are zero if the channel is new."""
    if spec.yolo is None:
        raise UserError(f"{spec.name} is not a YOLO, so it cannot take the background")
    spec = replace(spec, yolo=replace(spec.yolo, uses_background=True))
    weights, network = network.state_dict(), spec.build_network()
    missing_count = 4 - weights[STEM_WEIGHT].shape[1]
    weights[STEM_WEIGHT] = functional.pad(weights[STEM_WEIGHT], (0, 0, 0, 0, 0, missing_count))
    network.load_state_dict(weights)
    return spec, network.eval()
