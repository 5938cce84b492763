import json
import sys

import pytest
import torch
from PIL import Image

from crowdgauge.cli.main import main
from crowdgauge.training.export.onnx_export import export_onnx
from crowdgauge.training.networks.base import Targets
from crowdgauge.training.networks.checkpoint import ModelSpec, load_checkpoint, save_checkpoint
from crowdgauge.training.networks.ssd_config import SsdConfig


@pytest.fixture(scope="module")
def dataset_directory(tmp_path_factory):
    """Three labelled images, and a partly trained network as a checkpoint and as ONNX."""
    dataset_directory = tmp_path_factory.mktemp("dataset")
    torch.manual_seed(0)
    pixels = torch.randint(0, 256, (3, 64, 64, 3), dtype=torch.uint8)
    for index, image in enumerate(pixels):
        Image.fromarray(image.numpy()).save(dataset_directory / f"{index}.png")
        (dataset_directory / f"{index}.txt").write_text("0 0.5 0.5 0.125 0.125\n")
    heads = torch.tensor([[index, 28, 28, 36, 36, 1, *[torch.nan] * 4] for index in range(3)])
    targets = Targets(heads, torch.zeros(0, 9), torch.ones(3, 2, 16, 16, dtype=torch.bool))
    spec = ModelSpec("tiny", ssd=SsdConfig(width=0.1, side=64, staged_loss=False), side=64)
    network = spec.build_network()
    optimizer = torch.optim.AdamW(network.parameters(), 0.003, fused=True)
    batch = pixels.permute(0, 3, 1, 2).float()
    for _ in range(25):
        optimizer.zero_grad()
        sum(network.compute_losses(network(batch), targets, 0).values()).backward()
        optimizer.step()
    torch.optim.swa_utils.update_bn([batch], network)
    save_checkpoint(dataset_directory / "tiny.safetensors", spec, network)
    exported = export_onnx(*load_checkpoint(dataset_directory / "tiny.safetensors"), "fp32")
    (dataset_directory / "tiny.onnx").write_bytes(exported)
    return dataset_directory


@pytest.fixture
def run_eval(dataset_directory, monkeypatch, capsys):
    def run_eval(*options):
        monkeypatch.chdir(dataset_directory)
        default_arguments = ["crowdgauge", "eval", ".", "--format", "yolo", "--model", "tiny.onnx"]
        monkeypatch.setattr(
            sys, "argv", [*default_arguments, "--class", "0=head", *map(str, options)]
        )
        with pytest.raises(SystemExit) as raised:
            main()
        return raised.value.code, *capsys.readouterr()

    return run_eval


def test_checkpoint_and_onnx_export_have_equal_metrics(run_eval):
    checkpoint, exported = (
        json.loads(run_eval("--json", "--model", f"tiny.{suffix}")[1])
        for suffix in ("safetensors", "onnx")
    )
    assert (checkpoint["pictures"], checkpoint["bodies"]) == (3, None)
    assert checkpoint["heads"]["ap50"] > 0.5
    assert exported["heads"] == pytest.approx(checkpoint["heads"], rel=0.02)
    assert exported["people"] == pytest.approx(checkpoint["people"], rel=0.02)


def test_table_is_printed_and_plot_is_written(run_eval, tmp_path):
    exit_code, stdout, stderr = run_eval("--plot", tmp_path / "plot.svg")
    assert (exit_code, stderr) == (0, "")
    assert [line.split()[0] for line in stdout.splitlines()] == ["tiny", "AP50", "heads", "people"]
    assert "heads, AP50" in (tmp_path / "plot.svg").read_text()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--class", "head"], "NAME=KIND"),
        (["--threshold", "nan"], "--threshold must be"),
        (["--plot", "plot.txt"], "--plot takes a file that ends in"),
        (["--plot", "nowhere/plot.png"], "directory nowhere does not exist"),
        (["--side", "640"], "only at a side of 64"),
        (["--model", "absent.safetensors"], "does not exist"),
    ],
)
def test_invalid_option_gives_one_line_error(run_eval, options, message):
    exit_code, stdout, stderr = run_eval(*options)
    assert (exit_code, stdout, stderr.count("\n")) == (1, "", 1)
    assert message in stderr


def test_missing_train_extra_gives_install_command(run_eval, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    exit_code, _, stderr = run_eval("--model", "tiny.safetensors")
    assert (exit_code, stderr) == (
        1,
        "crowdgauge: this needs torch: run pip install 'crowdgauge[train]'\n",
    )
