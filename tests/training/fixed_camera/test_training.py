import numpy as np
import pytest
import torch

from crowdgauge.detection.models import load_model
from crowdgauge.detection.runtimes.openvino_network import OpenVinoNetwork
from crowdgauge.training.fixed_camera import photometric
from crowdgauge.training.fixed_camera.crop_planner import CropPlanner
from crowdgauge.training.fixed_camera.crop_renderer import Crops, render_crops
from crowdgauge.training.fixed_camera.export import export_int8
from crowdgauge.training.fixed_camera.image_store import ImageStore
from crowdgauge.training.fixed_camera.network import load_checkpoint
from crowdgauge.training.fixed_camera.recipe import Sampling, Stage
from crowdgauge.training.fixed_camera.train import train_stage
from crowdgauge.training.networks.ancestry import Ancestry
from crowdgauge.training.networks.checkpoint import read_ancestry
from crowdgauge.vision.background import build_input

CPU = torch.device("cpu")
SAMPLING = Sampling(id="test", weight=1, scales=(0.8, 1.2), overhead=True)


def create_stage(batch_size):
    return Stage(name="test", crop_size=64, schedule={"steps": 3, "batch": batch_size})


def test_head_targets_follow_rendered_pixels(person_sample):
    store = ImageStore([person_sample], CPU)
    planner = CropPlanner(create_stage(48), [(SAMPLING, [person_sample])], store.offsets)
    plan, targets = planner[0]
    pixels, offsets = store.load_pixels(plan.offsets)
    crops = render_crops(pixels, plan._replace(offsets=offsets), 64)
    indices = targets.heads[:, 0].long()
    x, y = ((targets.heads[:, 1:3] + targets.heads[:, 3:5]) / 2).long().T
    assert len(indices) > 20
    assert crops.frames[indices, y, x].mean(1).quantile(0.1) > 240
    assert crops.backgrounds[indices, y, x].median() < 70
    assert 0.5 < crops.has_background[indices, y, x].mean() < 1
    assert torch.equal(planner[0][0].tiles, plan.tiles)
    assert not torch.equal(planner[1][0].tiles, plan.tiles)


def test_training_input_equals_inference_input():
    frame, background = np.random.default_rng(0).integers(0, 256, (2, 8, 8, 3), np.uint8)
    frames, backgrounds = (torch.tensor(np.float32([i, i])) for i in (frame, background))
    has_background = torch.tensor([1.0, 0.0]).view(2, 1, 1, 1).expand(2, 8, 8, 1)
    disabled = dict.fromkeys(("noise_deviation", "blur_x", "blur_y"), torch.zeros(1))
    photometry = photometric.sample_photometry(2, CPU)._replace(**disabled)
    inputs = photometric.build_inputs(Crops(frames, backgrounds, has_background), photometry)
    # Inference rounds each of the six thumbnail values, and then the interpolated difference.
    np.testing.assert_allclose(inputs[0], build_input(frame, background), atol=3.5)
    np.testing.assert_array_equal(inputs[1], build_input(frame, None))


def test_rgb_input_equals_zero_difference():
    network = load_checkpoint("gs-yolov5-crowd").network
    inputs = torch.rand(1, 4, 64, 64) * torch.tensor([255, 255, 255, 0]).view(4, 1, 1)
    torch.testing.assert_close(network(inputs[:, :3]), network(inputs))


def test_training_learns_difference_weights_and_records_ancestry(tmp_path, person_sample):
    initial, path = load_checkpoint("gs-yolov5-n"), tmp_path / "test.safetensors"
    assert not initial.network.backbone.stem.conv.weight[:, 3].any()
    initial = initial._replace(ancestry=Ancestry(cleared=frozenset({"lobby"})))
    train_stage(create_stage(4), initial, [(SAMPLING, [person_sample])], path)
    trained = load_checkpoint(path)
    assert trained.network.backbone.stem.conv.weight[:, 3].any()
    assert trained.history == ["gs-yolov5-n", "test: 3 steps of 4 crops on cpu"]
    expected = Ancestry(frozenset({"lobby"}), frozenset({SAMPLING.id}), is_complete=False)
    assert trained.ancestry == read_ancestry(path) == expected
    assert not trained.ancestry.is_cleared


def test_default_checkpoint_has_history_and_is_not_cleared():
    loaded = load_checkpoint("gs-yolov5-crowd")
    assert loaded.network.backbone.stem.conv.weight[:, 3].any()
    assert len(loaded.history) > 1
    assert not loaded.ancestry.is_cleared


@pytest.mark.parametrize("channel_count", [3, 4])
def test_int8_export_takes_four_channels_whatever_the_calibration(tmp_path, channel_count):
    image = np.random.default_rng(0).integers(0, 256, (32, 640, 4), np.uint8)
    path = tmp_path / "model.onnx"
    export_int8(load_checkpoint("gs-yolov5-crowd"), [image[..., :channel_count].copy()], path)
    model = load_model(path)
    candidates = OpenVinoNetwork(model.onnx_bytes, 1).infer(image[None])
    assert model.metadata.uses_background
    assert candidates.shape[:2] == (1, 10)
    assert np.isfinite(candidates).all()
