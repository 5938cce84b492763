"""Build or pull the images of the chart and the compose file, and save them for an offline site.

python scripts/images.py                                  all of them, into dist/images-amd64.tar
python scripts/images.py --arch arm64 --without triton    for a Jetson
python scripts/images.py --push registry.example/site     also push to imageRegistry
"""

import argparse
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]

_LOCALLY_BUILT_KEYS = ("crowdgauge", "triton")
_MONITORING_KEYS = ("jaeger", "prometheus", "grafana")


def list_images():
    """Return each image reference by key, from values.yaml and docker-compose.yml."""
    values_text = (ROOT / "charts/crowdgauge/values.yaml").read_text()
    images_block = re.search(r"^images:\n((?:  .+\n)+)", values_text, re.MULTILINE)[1]
    compose_text = (ROOT / "docker-compose.yml").read_text()
    monitoring_images = {
        name: re.search(rf"image: (\S+/{name}:\S+)", compose_text)[1] for name in _MONITORING_KEYS
    }
    return dict(re.findall(r"(\w+): (\S+)", images_block)) | monitoring_images


def build_docker_commands(selected_images, arch, archive_path, registry):
    platform = f"--platform=linux/{arch}"
    # Several keys may name one image, as tensorrt and jetson do by default.
    keys_by_image = {image: key for key, image in selected_images.items()}
    for image, key in keys_by_image.items():
        if key in _LOCALLY_BUILT_KEYS:
            yield ["buildx", "build", "--load", platform, f"--target={key}", f"--tag={image}", "."]
        else:
            yield ["pull", platform, image]
    yield ["save", platform, f"--output={archive_path}", *keys_by_image]
    for image in keys_by_image if registry else ():
        registry_image = f"{registry.rstrip('/')}/{image.rpartition('/')[2]}"
        yield ["tag", image, registry_image]
        yield ["push", platform, registry_image]


def main():
    all_images = list_images()
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--arch", choices=["amd64", "arm64"], default="amd64")
    parser.add_argument(
        "--without", nargs="+", choices=list(all_images), default=[], help="exclude"
    )
    parser.add_argument("--push", metavar="REGISTRY")
    parser.add_argument("--dry-run", action="store_true", help="only print the commands")
    arguments = parser.parse_args()
    excluded_keys = {*arguments.without, *(["jetson"] if arguments.arch == "amd64" else [])}
    selected_images = {key: image for key, image in all_images.items() if key not in excluded_keys}
    archive_path = f"dist/images-{arguments.arch}.tar"
    for command in build_docker_commands(
        selected_images, arguments.arch, archive_path, arguments.push
    ):
        print("docker", *command, flush=True)
        if not arguments.dry_run:
            _run_docker(command)


def _run_docker(command):
    (ROOT / "dist").mkdir(exist_ok=True)
    try:
        if subprocess.call(["docker", *command], cwd=ROOT):
            sys.exit(f"docker {command[0]} failed; the lines above say why.")
    except FileNotFoundError:
        sys.exit("This needs Docker 28 or later, and `docker` is not on the PATH.")


if __name__ == "__main__":
    main()
