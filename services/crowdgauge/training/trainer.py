"""The optimizer, weight averaging and resumable state of a training run."""

import copy
import math
from pathlib import Path

import torch
from torch import Tensor, nn

from crowdgauge.errors import UserError
from crowdgauge.training.device import enable_mixed_precision
from crowdgauge.training.networks.ancestry import Ancestry
from crowdgauge.training.networks.base import Network, Targets
from crowdgauge.training.networks.tensor_files import read_tensors, write_tensors
from crowdgauge.training.recipe import Schedule

EMA_DECAY = 0.999
SGD_MOMENTUM = 0.937
MAX_GRADIENT_NORM = 10.0


class Trainer:
    """Runs optimizer steps on `network`.

    Attributes:
        ema_network: The exponential moving average of the weights, which checkpoints store.
        step_count: The steps taken, including those of resumed runs.
        elapsed_seconds: The training time, which the caller updates.
    """

    def __init__(self, network: Network, schedule: Schedule, device: torch.device) -> None:
        self.network = network.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
        self.ema_network: Network = copy.deepcopy(self.network).eval()
        self.step_count, self.elapsed_seconds = 0, 0.0
        self._schedule, self._device = schedule, device
        self._optimizer = _build_optimizer(network, schedule)
        self._weights, self._ema_weights = (
            [value for value in model.state_dict().values() if value.is_floating_point()]
            for model in (self.network, self.ema_network)
        )
        if schedule.freeze_statistics:
            for module in network.modules():
                if isinstance(module, nn.BatchNorm2d):
                    module.eval()

    def step(self, pixels: Tensor, targets: Targets, progress: float) -> dict[str, Tensor]:
        """Run one optimizer step at `progress`, 0 to 1, and return the losses by name."""
        for group in self._optimizer.param_groups:
            group["lr"] = self._compute_learning_rate(progress) * group["rate_ratio"]
        with enable_mixed_precision(self._device):
            outputs = self.network(pixels)
        losses: dict[str, Tensor] = self.network.compute_losses(outputs, targets, progress)
        self._optimizer.zero_grad()
        torch.autograd.backward(torch.stack(list(losses.values())).sum())
        nn.utils.clip_grad_norm_(self.network.parameters(), MAX_GRADIENT_NORM)
        self._optimizer.step()
        self.step_count += 1
        decay = min(EMA_DECAY, self.step_count / (self.step_count + 20))
        torch._foreach_lerp_(self._ema_weights, self._weights, 1 - decay)
        return {name: loss.detach() for name, loss in losses.items()}

    def save_state(self, path: Path, ancestry: Ancestry) -> None:
        """Write the state that `load_state` needs to resume with identical results."""
        state_dicts = {
            "network": self.network.state_dict(),
            "average": self.ema_network.state_dict(),
        }
        state_dicts |= {
            str(key): state for key, state in self._optimizer.state_dict()["state"].items()
        }
        tensors = {
            f"{prefix}/{name}": state_dicts[prefix][name]
            for prefix in state_dicts
            for name in state_dicts[prefix]
        }
        metadata = {
            "steps": self.step_count,
            "seconds": self.elapsed_seconds,
            "ancestry": ancestry.serialize(),
        }
        write_tensors(path, tensors, metadata)

    def load_state(self, path: Path) -> None:
        tensors, metadata = read_tensors(path)
        state_dicts: dict[str, dict[str, Tensor]] = {}
        for key, tensor in tensors.items():
            prefix, name = key.split("/", 1)
            layout = torch.channels_last if tensor.ndim == 4 else torch.contiguous_format
            state_dicts.setdefault(prefix, {})[name] = tensor.clone(memory_format=layout)
        try:
            self.network.load_state_dict(state_dicts.pop("network"))
            self.ema_network.load_state_dict(state_dicts.pop("average"))
        except (KeyError, RuntimeError):
            raise UserError(
                f"{path} is from another network: choose a new --out directory"
            ) from None
        state = {int(key): values for key, values in state_dicts.items()}
        self._optimizer.load_state_dict(self._optimizer.state_dict() | {"state": state})
        self.step_count, self.elapsed_seconds = metadata["steps"], metadata["seconds"]

    def _compute_learning_rate(self, progress: float) -> float:
        schedule = self._schedule
        warmup_factor = min(1, (progress + 1e-4) / (schedule.warmup_share + 1e-4))
        decay_progress = (1 - math.cos(math.pi * progress)) / 2
        return (
            schedule.rate * warmup_factor * (1 - decay_progress * (1 - schedule.final_rate_share))
        )


def _build_optimizer(network: Network, schedule: Schedule) -> torch.optim.Optimizer:
    weights_by_group: dict[tuple[bool, bool], list[Tensor]] = {}
    for name, weight in network.named_parameters():
        weights_by_group.setdefault((name.startswith("backbone.st"), weight.ndim > 1), []).append(
            weight
        )
    groups = [
        {
            "params": weights,
            "rate_ratio": schedule.backbone_rate_share if is_backbone else 1,
            "weight_decay": schedule.weight_decay if has_decay else 0,
        }
        for (is_backbone, has_decay), weights in weights_by_group.items()
    ]
    if schedule.optimiser == "sgd":
        return torch.optim.SGD(groups, momentum=SGD_MOMENTUM, nesterov=True)
    return torch.optim.AdamW(groups, betas=(0.9, 0.99), fused=True)
