import json
from dataclasses import asdict

import numpy as np
import pytest
import torch

from crowdgauge.detection import metadata
from crowdgauge.detection.runtimes.openvino_network import OpenVinoNetwork
from crowdgauge.training.networks.base import Targets
from crowdgauge.training.networks.ssd import GhostNetSsd
from crowdgauge.training.networks.ssd_anchors import Anchors, compute_anchor_shapes
from crowdgauge.training.networks.ssd_config import SsdConfig, fit_anchors
from crowdgauge.training.networks.ssd_loss import get_loss_weights

BASELINE = {"attention": "se", "auxiliary": "plain", "anchors": "ssd"}
TINY_SSD = SsdConfig(width=0.25, side=64)


def make_targets(boxes_by_image, input_size=64, is_size_known=1.0):
    rows = [
        [image, *box, is_size_known, *[np.nan] * 4]
        for image, boxes in enumerate(boxes_by_image)
        for box in boxes
    ]
    loss_mask = torch.ones(
        len(boxes_by_image), 2, input_size // 4, input_size // 4, dtype=torch.bool
    )
    return Targets(torch.tensor(rows).float().view(-1, 10), torch.zeros(0, 9), loss_mask)


def compute_pairwise_iou(first, second):
    """(n, 4) against (m, 4)."""
    first, second = first[:, None], second[None]
    extents = first[..., 2:].minimum(second[..., 2:]) - first[..., :2].maximum(second[..., :2])
    intersection = extents.clamp(min=0).prod(-1)
    areas = sum((boxes[..., 2:] - boxes[..., :2]).prod(-1) for boxes in (first, second))
    return intersection / (areas - intersection)


def compute_gradients(targets, config=TINY_SSD):
    """Return the loss's gradient as (batch, 5, anchors), and the network."""
    torch.manual_seed(0)
    network = GhostNetSsd(config)
    outputs = network(torch.rand(len(targets.loss_mask), 3, 64, 64) * 255)
    gradients = torch.autograd.grad(
        sum(network.compute_losses(outputs, targets, 0).values()), outputs
    )
    return torch.cat([grad.reshape(len(grad), 5, -1) for grad in gradients], 2), network


def test_paper_model_has_at_most_half_of_baseline_parameters():
    paper, baseline = (
        sum(p.numel() for p in GhostNetSsd(config).parameters())
        for config in (SsdConfig(), SsdConfig(**BASELINE))
    )
    assert paper <= baseline / 2


def test_config_round_trips_through_json():
    assert SsdConfig(**json.loads(json.dumps(asdict(TINY_SSD)))) == TINY_SSD


@pytest.mark.parametrize(
    "setting", [{"attention": "cbam"}, {"sigma": 0}, {"anchor_sizes": [8]}, {"side": 301}]
)
def test_invalid_config_error_names_field(setting):
    with pytest.raises(ValueError, match=f"^{next(iter(setting))} must be"):
        SsdConfig(**setting)


def test_fit_anchors_reproduces_paper_ratios():
    ratios = np.random.default_rng(0).normal(1.0, 0.2, 50_000).clip(0.3)
    boxes = np.zeros((60_000, 4), np.float32)  # The last 10,000 are points.
    boxes[:50_000, 2], boxes[:50_000, 3] = 20 * ratios, 20
    fitted = fit_anchors(SsdConfig(aspect_ratios=[3]), boxes)
    assert fitted.aspect_ratios == pytest.approx((0.6, 0.8, 1, 1.2, 1.4), abs=0.011)
    assert fit_anchors(TINY_SSD, boxes[50_000:]) == TINY_SSD


def test_anchor_shapes_depend_on_sigma_and_anchor_mode():
    assert compute_anchor_shapes(SsdConfig(sigma=1.0))[0][-1] == (16, 16)
    assert [len(shapes) for shapes in compute_anchor_shapes(SsdConfig(anchors="ssd"))] == [
        4,
        6,
        6,
        6,
        4,
        4,
    ]


@pytest.mark.parametrize(("progress", "ratio"), [(0, 100), (0.5, 1 / 500), (1, 50)])
def test_loss_weights_change_by_stage(progress, ratio):
    confidence, position = get_loss_weights(SsdConfig(), progress)
    assert confidence / position == pytest.approx(ratio)
    assert get_loss_weights(SsdConfig(staged_loss=False), progress) == (1, 1)


@pytest.mark.parametrize("kind", ["fitted", "ssd"])
def test_anchor_matching_equals_exhaustive_search(kind):
    torch.manual_seed(1)
    anchors = Anchors(SsdConfig(anchors=kind))
    centers = torch.rand(200, 2) * 300
    half_sizes = 2 ** (torch.rand(200, 1) * 5 + 1) * (0.8 + 0.4 * torch.rand(200, 2))
    boxes = torch.cat([centers - half_sizes, centers + half_sizes], 1)
    is_matched = anchors.match_boxes(torch.arange(200), boxes, 200) == torch.arange(200)[:, None]
    ious = compute_pairwise_iou(boxes, anchors.decode(torch.zeros(1, 4, is_matched.shape[1]))[0].T)
    assert is_matched[ious > 0.501].all()
    assert (is_matched.sum(1) == (ious >= 0.5).sum(1).clamp(min=3)).all()
    assert ((ious * is_matched).amax(1) >= ious.amax(1) - 0.002).all()


def test_every_8_pixel_head_in_crowd_is_matched():
    torch.manual_seed(2)
    grid = torch.cartesian_prod(torch.arange(20), torch.arange(15)) * 9.0
    corners = grid + torch.rand(300, 2) * 3
    boxes = torch.cat([corners, corners + 8], 1)
    matched_heads = Anchors(SsdConfig()).match_boxes(torch.zeros(300).long(), boxes, 1)
    assert set(matched_heads[matched_heads >= 0].tolist()) == set(range(300))


def test_decoding_inverts_encoding():
    torch.manual_seed(3)
    anchors = Anchors(TINY_SSD)
    offsets = torch.randn(2, 4, anchors.centers.shape[1])
    assert torch.allclose(anchors.encode(anchors.decode(offsets)), offsets, atol=1e-3)


def test_gradient_is_zero_in_masked_regions_and_positive_on_background():
    targets = make_targets([[], [], []])
    targets.loss_mask[0, 0] = False
    targets.loss_mask[1, 0, :, :8] = False
    gradients, network = compute_gradients(targets)
    is_left = network.anchors.centers[0] < 32
    assert not gradients[0].any()
    assert not gradients[1][:, is_left].any()
    assert gradients[1][0, ~is_left].sum() > 0
    assert gradients[2][0, is_left].sum() > 0


def test_head_point_has_position_gradient_but_no_size_gradient():
    gradients, _ = compute_gradients(make_targets([[(10, 10, 21, 21)], []], is_size_known=0.0))
    assert gradients[:, 1:3].any()
    assert not gradients[:, 3:].any()


def test_loss_is_float32_under_autocast():
    network = GhostNetSsd(TINY_SSD)
    with torch.autocast("cpu", torch.bfloat16):
        outputs = network(torch.rand(2, 3, 64, 64) * 255)
        losses = network.compute_losses(
            outputs, make_targets([[(1, 1, 9, 9), (5, 5, 5, 5)], []]), 0.5
        )
    assert all(loss.dtype == torch.float32 and loss.isfinite() for loss in losses.values())


class DecodingWrapper(torch.nn.Module):
    def __init__(self, network):
        super().__init__()
        self.network = network

    def forward(self, pixels):
        return self.network.decode(self.network(pixels.permute(0, 3, 1, 2).float()))


@pytest.fixture(scope="module")
def trained_ssd():
    """A network trained from scratch on four images of bright squares, its input and the boxes."""
    torch.manual_seed(0)
    boxes = [[(4, 6, 12, 14), (30, 30, 50, 52)], [(41, 9, 53, 21)], [(13, 40, 21, 49)], []]
    pixels = torch.rand(4, 3, 64, 64) * 80
    for image, image_boxes in zip(pixels, boxes, strict=True):
        for x1, y1, x2, y2 in image_boxes:
            image[:, y1:y2, x1:x2] += 170
    network, targets, steps = GhostNetSsd(TINY_SSD), make_targets(boxes), 150
    optimizer = torch.optim.AdamW(network.parameters(), fused=True)
    for step in range(steps):
        optimizer.param_groups[0]["lr"] = 4e-3 * (1 - step / steps) ** 2
        optimizer.zero_grad()
        sum(network.compute_losses(network(pixels), targets, step / steps).values()).backward()
        optimizer.step()
    return (
        DecodingWrapper(network).eval().requires_grad_(False),
        pixels.permute(0, 2, 3, 1).byte(),
        boxes,
    )


def test_ssd_overfits_tiny_dataset(trained_ssd):
    model, pixels, boxes = trained_ssd
    for candidates, ground_truth in zip(model(pixels), boxes, strict=True):
        predicted = candidates[metadata.BOX_SLICE, candidates[metadata.SCORE_INDEX] > 0.5].T
        is_match = compute_pairwise_iou(torch.tensor(ground_truth).view(-1, 4), predicted) > 0.5
        assert is_match.any(1).all(), "false negative"
        assert is_match.any(0).all(), "false positive"
        assert not candidates[metadata.IS_BODY_INDEX].any()
        assert not candidates[metadata.PARTNER_SLICE].any()


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore:Constant folding")
def test_folded_and_exported_ssd_match_original(trained_ssd, tmp_path):
    model, pixels, _ = trained_ssd
    folded = DecodingWrapper(GhostNetSsd(TINY_SSD)).eval()
    folded.load_state_dict(model.state_dict())
    folded.network.fold_normalization()
    path = tmp_path / "ssd.onnx"
    axes = {"x": {0: "batch"}}
    torch.onnx.export(
        folded, (pixels[:1],), path, input_names=["x"], dynamic_axes=axes, dynamo=False
    )
    exported = OpenVinoNetwork(path.read_bytes(), 1).infer(pixels.contiguous().numpy())
    assert torch.allclose(folded(pixels), model(pixels), rtol=1e-3, atol=1e-2)
    assert np.allclose(exported, model(pixels), rtol=1e-3, atol=1e-2)
