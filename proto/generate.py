"""Generates the .proto files, their stubs, the Python client and the site file's JSON Schema.

Usage: `python proto/generate.py [OUTPUT_ROOT]`. OUTPUT_ROOT defaults to the repository root.
"""

import subprocess
import sys
from pathlib import Path

from crowdgauge.api.grpc.codegen.field_numbers import FieldNumberLock
from crowdgauge.api.grpc.codegen.files import render_proto_files
from crowdgauge.api.operations import OPERATIONS
from crowdgauge.api.rest.codegen.files import render_client_files
from crowdgauge.api.rest.openapi import build_openapi
from crowdgauge.config.json_schema import generate_json_schema

PROTO_DIRECTORY = Path(__file__).resolve().parent
LOCK_FILE_NAME = "field_numbers.yaml"
PACKAGE_PATH = Path("crowdgauge", "v1")
CLIENT_PATH = Path("clients", "python", "src", "crowdgauge_client")
SITE_SCHEMA_PATHS = ("docs/site.schema.json", "charts/crowdgauge/files/site.schema.json")


def write_proto_files(proto_root: Path) -> None:
    lock = FieldNumberLock.parse((PROTO_DIRECTORY / LOCK_FILE_NAME).read_text("utf-8"))
    texts_by_path = render_proto_files(OPERATIONS, lock)
    remove_generated_files(proto_root / PACKAGE_PATH, "*.proto")
    for path, text in {**texts_by_path, LOCK_FILE_NAME: lock.serialize()}.items():
        write_file(proto_root / path, text)


def write_python_stubs(proto_root: Path, source_root: Path) -> None:
    package_directory = source_root / PACKAGE_PATH
    remove_generated_files(package_directory, "*_pb2*.py")
    docstring = '"""Generated from proto/ by proto/generate.py."""\n'
    (package_directory / "__init__.py").write_text(docstring, newline="\n")
    protoc_command = [sys.executable, "-m", "grpc_tools.protoc", f"--proto_path={proto_root}"]
    output_options = [f"--{plugin}_out={source_root}" for plugin in ("python", "grpc_python")]
    proto_files = sorted((proto_root / PACKAGE_PATH).glob("*.proto"))
    subprocess.run([*protoc_command, *output_options, *proto_files], check=True)


def write_client(output_root: Path) -> None:
    ruff_command = [sys.executable, "-m", "ruff", "--quiet"]
    fix_arguments = ["check", "--fix-only", "--select=F401,I"]
    for name, source in render_client_files(build_openapi()).items():
        # ruff finds its settings from this path, whatever `output_root` is.
        file_option = f"--stdin-filename={PROTO_DIRECTORY.parent / CLIENT_PATH / name}"
        for arguments in (fix_arguments, ["format"]):
            source = subprocess.check_output(
                [*ruff_command, *arguments, file_option], input=source, encoding="utf-8"
            )
        write_file(output_root / CLIENT_PATH / name, source)


def write_file(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, "utf-8", newline="\n")


def remove_generated_files(directory: Path, pattern: str) -> None:
    """Delete the files that match `pattern`, and create `directory` if it is missing."""
    directory.mkdir(parents=True, exist_ok=True)
    for path in directory.glob(pattern):
        path.unlink()


if __name__ == "__main__":
    output_root = Path(sys.argv[1]) if sys.argv[1:] else PROTO_DIRECTORY.parent
    write_proto_files(output_root / "proto")
    write_python_stubs(output_root / "proto", output_root / "services")
    write_client(output_root)
    for schema_path in SITE_SCHEMA_PATHS:
        write_file(output_root / schema_path, generate_json_schema())
