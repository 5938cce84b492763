"""Build and validate a TensorRT engine for this GPU, for each model in this Triton repository.

`export --backend tensorrt` copies this file into the repository. It runs in NVIDIA's Triton
image, which has Python, numpy and trtexec, but not this package.
"""

import argparse
import hashlib
import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from uuid import uuid4

import numpy as np

TRTEXEC_PATH = "/usr/src/tensorrt/bin/trtexec"
OPTIMAL_SHAPE = (4, 384, 640, 3)
"""A batch from a few 16:9 cameras. TensorRT selects its kernels for this shape."""

# Rounding shifts scores and peaks slightly, so a top candidate needs only an approximate match.
TOP_CANDIDATE_SCORE_RATIO = 0.6
MAX_TOP_CANDIDATES = 200
MIN_MATCH_SCORE_RATIO = 0.7
MIN_MATCH_IOU = 0.5
MIN_AGREEMENT = 0.9


class EngineError(Exception):
    """An engine could not be built, or failed validation."""


class TensorRt:
    """This machine's TensorRT installation and GPU, accessed through trtexec."""

    def __init__(self, trtexec_path: str) -> None:
        self._trtexec_path = trtexec_path
        # trtexec logs the device before it loads the engine. A Jetson has no other tool for that.
        log = self._run_trtexec([f"--loadEngine={os.devnull}"]).stdout
        device_fields = re.findall(r"\b(?:Selected Device|Compute Capability|SMs): (.+)", log)
        version = re.search(r"TensorRT version: ((\d+)\.\S+)", log)
        if len(device_fields) != 3 or not version:
            raise EngineError(f"TensorRT finds no GPU: {_extract_errors(log)}")
        self.major_version = int(version[2])
        self.platform = "{} sm{} x{} TensorRT {}".format(*device_fields, version[1])

    def run(self, *flags: str) -> None:
        result = self._run_trtexec(list(flags))
        if result.returncode:
            raise EngineError(f"trtexec failed: {_extract_errors(result.stdout)}")

    def _run_trtexec(self, flags: list[str]) -> "subprocess.CompletedProcess[str]":
        command = [self._trtexec_path, *flags]
        return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def install_engine(
    version_directory: Path, cache_directory: Path, tensorrt: TensorRt, max_input_size: int
) -> None:
    """Write `model.plan` into `version_directory`, from the cache if that engine is valid."""
    name = version_directory.parent.name
    onnx_path, engine_path = version_directory / "model.onnx", version_directory / "model.plan"
    engine_path.unlink(missing_ok=True)
    reference = dict(np.load(version_directory / "reference.npz"))
    # Strong typing preserves the file's precisions, so box decoding stays in FP32.
    flags = ["--stronglyTyped", *_build_profile_flags(reference, max_input_size)]
    digest = hashlib.sha256(onnx_path.read_bytes() + repr(flags).encode()).hexdigest()[:16]
    platform_directory = cache_directory / re.sub(r"[^\w.]+", "-", tensorrt.platform)
    cache_path = platform_directory / f"{name}-{digest}.plan"
    if cache_path.exists():
        try:
            agreement = _validate_engine(cache_path, reference, tensorrt)
        except EngineError as error:
            print(f"{name}: the cached engine is not used, as {error}", flush=True)
        else:
            shutil.copyfile(cache_path, engine_path)
            print(f"{name}: the cached engine agrees {agreement:.0%} with the reference")
            return

    print(f"{name}: building an engine for {tensorrt.platform}, which takes minutes", flush=True)
    platform_directory.mkdir(parents=True, exist_ok=True)
    # Written under a unique name and renamed atomically, since replicas may share the cache.
    temporary_path = cache_path.with_suffix(f".{uuid4().hex}")
    try:
        path_flags = f"--onnx={onnx_path}", f"--saveEngine={temporary_path}"
        tensorrt.run(*path_flags, "--skipInference", *flags)
        agreement = _validate_engine(temporary_path, reference, tensorrt)
        shutil.copyfile(temporary_path, engine_path)
        temporary_path.replace(cache_path)
    finally:
        temporary_path.unlink(missing_ok=True)
    print(f"{name}: the new engine agrees {agreement:.0%} with the reference")


def _build_profile_flags(reference: dict[str, Any], max_input_size: int) -> list[str]:
    """Return the flags of the optimization profile. trtexec rejects them for a static shape."""
    shape = reference["input_shape"]
    if shape.all():
        return []
    max_shape = (reference["max_batch"], max_input_size, max_input_size, 3)
    profile = {"min": (1, 32, 32, 3), "opt": np.minimum(OPTIMAL_SHAPE, max_shape), "max": max_shape}
    return [
        _format_shape_flag(f"{bound}Shapes", np.where(shape, shape, bound_shape))
        for bound, bound_shape in profile.items()
    ]


def _validate_engine(engine_path: Path, reference: dict[str, Any], tensorrt: TensorRt) -> float:
    """Return the engine's agreement with the CPU's output. Raise if below `MIN_AGREEMENT`."""
    images, expected = reference["images"], reference["candidates"]
    flags = ["--iterations=1", "--duration=0", "--warmUp=0"]
    if not reference["input_shape"].all():
        flags.append(_format_shape_flag("shapes", images.shape))
    if tensorrt.major_version >= 11:
        flags.append("--includeDataTransfers")
    with TemporaryDirectory() as directory:
        input_path, output_path = Path(directory, "images"), Path(directory, "output.json")
        images.tofile(input_path)
        path_flags = [f"--loadInputs=images:{input_path}", f"--exportOutput={output_path}"]
        tensorrt.run(f"--loadEngine={engine_path}", *path_flags, *flags)
        try:
            actual = np.reshape(json.loads(output_path.read_text())[0]["values"], expected.shape)
        except ValueError:  # trtexec writes nan and inf, which are not valid JSON.
            raise EngineError("its output is not finite, or has the wrong size") from None
    pairs = [*zip(expected, actual, strict=True), *zip(actual, expected, strict=True)]
    agreement = min(_compute_match_ratio(*pair) for pair in pairs)
    if agreement < MIN_AGREEMENT:
        raise EngineError(f"it agrees only {agreement:.0%} with the reference")
    return agreement


def _compute_match_ratio(queries: Any, targets: Any) -> float:
    """Return the ratio of the top `queries` that have a match in `targets`.

    Both are (10, n). The first rows are the score, the class, x1, y1, x2 and y2.
    """
    queries = queries[:, np.argsort(-queries[0])[:MAX_TOP_CANDIDATES]]
    top_queries = queries[:, queries[0] >= TOP_CANDIDATE_SCORE_RATIO * queries[0, 0]]
    is_matched = []
    for query in top_queries.T:
        is_eligible = (targets[0] >= MIN_MATCH_SCORE_RATIO * query[0]) & (targets[1] == query[1])
        rows = targets[:, is_eligible].T
        extents = np.minimum(query[4:6], rows[:, 4:6]) - np.maximum(query[2:4], rows[:, 2:4])
        intersections = extents.clip(0).prod(axis=1)
        area_sums = (query[4:6] - query[2:4]).prod() + (rows[:, 4:6] - rows[:, 2:4]).prod(axis=1)
        is_matched.append((intersections >= MIN_MATCH_IOU * (area_sums - intersections)).any())
    return float(np.mean(is_matched)) if is_matched else 0.0


def _format_shape_flag(flag: str, shape: Any) -> str:
    return f"--{flag}=images:{'x'.join(map(str, shape))}"


def _extract_errors(log: str) -> str:
    """Return the first three error lines of `log`, or else its last line."""
    lines = log.strip().splitlines()
    return " ".join([line for line in lines if "[E]" in line][:3] or lines[-1:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--cache", type=Path, required=True, help="a persistent directory")
    parser.add_argument("--max-side", type=int, default=1280, help="the largest input, in pixels")
    parser.add_argument("command", nargs="*", help="after --, the server command to exec")
    arguments = parser.parse_args()
    # Without a handler, PID 1 in a container would ignore SIGTERM until the build ends.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("Stopped"))
    max_input_size = arguments.max_side + -arguments.max_side % 32
    error_prefix = "TensorRT"
    try:
        tensorrt = TensorRt(shutil.which("trtexec") or TRTEXEC_PATH)
        for reference_path in sorted(Path(__file__).resolve().parent.glob("*/1/reference.npz")):
            error_prefix = reference_path.parents[1].name
            install_engine(reference_path.parent, arguments.cache, tensorrt, max_input_size)
    except (EngineError, OSError) as error:
        sys.exit(f"{error_prefix}: no engine is served: {error}")
    if arguments.command:
        sys.stdout.flush()
        os.execvp(arguments.command[0], arguments.command)


if __name__ == "__main__":
    main()
