from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

from crowdgauge.training.data.batches import collate_targets
from crowdgauge.training.labels.ground_truth import Labels
from crowdgauge.training.labels.targets import build_targets
from crowdgauge.training.networks.blocks import GhostBottleneck, Stem
from crowdgauge.training.networks.yolo import Yolo
from crowdgauge.training.networks.yolo_blocks import GsConv
from crowdgauge.training.recipe import load_recipe
from tests.training.toys import TINY_YOLO

HEAD, BODY = np.float32([[24, 8, 32, 16]]), np.float32([[18, 8, 38, 56]])
NO_BOXES = np.zeros((0, 4), np.float32)


def measure_network(recipe):
    """Return the network, its parameter count and its FLOPs at 640 pixels (100 times at 64)."""
    network = load_recipe(recipe).model_spec.build_network().eval()
    with FlopCounterMode(display=False) as counter:
        network(torch.zeros(1, 3, 64, 64))
    return network, sum(p.numel() for p in network.parameters()), 100 * counter.get_total_flops()


def compute_gradients(labels, config=TINY_YOLO):
    """Return the loss gradient on the raw body maps, and on the raw head map."""
    torch.manual_seed(0)
    network = Yolo(config)
    outputs = network(torch.rand(2, 3, 64, 64) * 255)
    targets = collate_targets([build_targets(labels, None, (64, 64), False)] * 2, 64)
    gradients = torch.autograd.grad(
        sum(network.compute_losses(outputs, targets, 0).values()), outputs
    )
    assert all(gradient.isfinite().all() for gradient in gradients)
    return torch.cat([gradient.flatten() for gradient in gradients[:3]]), gradients[3]


def test_paper_model_parameters_and_flops_match_paper():
    network, parameters, flops = measure_network("gs-yolov5-paper")
    _, baseline_parameters, baseline_flops = measure_network("yolov5-paper")
    assert sum(isinstance(module, GhostBottleneck) for module in network.modules()) == 14
    assert baseline_parameters == pytest.approx(21.04e6, rel=0.01)
    assert baseline_flops == pytest.approx(47.9e9, rel=0.01)
    assert parameters <= 0.6 * baseline_parameters
    assert flops <= 0.4 * baseline_flops


def test_gsconv_interleaves_channels():
    layer, features = GsConv(4, 8, activation=torch.nn.SiLU).eval(), torch.rand(1, 4, 6, 6)
    dense, output = layer.dense(features), layer(features)
    assert torch.equal(output[:, ::2], dense)
    assert torch.equal(output[:, 1::2], layer.depthwise(dense))


@pytest.mark.parametrize("kernel", [2, 3, 6])
def test_fold_normalization_preserves_output_including_border(kernel):
    stem, pixels = Stem(8, kernel).eval(), torch.rand(2, 3, 16, 16) * 255
    unfolded = stem(pixels)
    stem.fold_normalization()
    assert torch.allclose(stem(pixels), unfolded, atol=1e-4)


def test_head_only_labels_give_no_body_gradient():
    body_gradient, head_gradient = compute_gradients(Labels(heads=HEAD))
    assert head_gradient.any()
    assert not body_gradient.any()


def test_body_only_labels_give_no_head_gradient():
    body_gradient, head_gradient = compute_gradients(Labels(bodies=BODY))
    assert body_gradient.any()
    assert not head_gradient.any()


def test_head_point_gives_no_size_gradient():
    _, box_gradient = compute_gradients(Labels(heads=HEAD))
    _, point_gradient = compute_gradients(Labels(heads=np.float32([[28, 12, 28, 12]])))
    assert box_gradient[:, 12:14].any()
    assert not point_gradient[:, 12:14].any()


def test_empty_scene_lowers_scores_outside_ignore_region():
    _, head_gradient = compute_gradients(Labels(NO_BOXES, NO_BOXES, np.float32([[0, 0, 32, 64]])))
    assert not head_gradient[..., :4].any()
    assert (head_gradient[:, :4, :, 4:] > 0).all()


@pytest.mark.parametrize("finds", [("head",), ("body",)])
def test_single_kind_network_outputs_no_partner_box(finds):
    network = Yolo(replace(TINY_YOLO, finds=finds)).eval()
    candidates = network.decode(network(torch.rand(1, 3, 64, 96) * 255))[0]
    assert (candidates[1] == (finds == ("body",))).all()
    assert not candidates[6:].any()
