"""Creates the project's virtual environment from uv.lock. It needs only the standard library."""

import hashlib
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
CONSOLE = ROOT / "services" / "crowdgauge" / "console"
NODE_MAJOR_VERSION = 26

_BIN_DIRECTORY_NAME = "Scripts" if os.name == "nt" else "bin"
_PYTHON_VERSION = (ROOT / ".python-version").read_text().strip()
_VENV_DIRECTORY = ROOT / os.environ.get("CROWDGAUGE_VENV", ".venv")
_TOOLS_DIRECTORY = ROOT / os.environ.get("CROWDGAUGE_TOOLS", ".cache/tools")


def prepare_environment(extra=None):
    """Install the checkout with `extra`, unless it is up to date. Return its `bin` directory."""
    # ROOT is hashed because an editable install does not survive being moved.
    inputs = [bytes(ROOT), *map(Path.read_bytes, _list_build_inputs())]
    digest = hashlib.sha256(b"".join(inputs)).hexdigest()
    marker_path = _VENV_DIRECTORY / f"installed-{extra or 'base'}"
    if marker_path.exists() and marker_path.read_text() == digest and (CONSOLE / "static").exists():
        return _VENV_DIRECTORY / _BIN_DIRECTORY_NAME

    print(f"Installing crowdgauge and its libraries into {_VENV_DIRECTORY} ...", file=sys.stderr)
    _run_installer(
        *_get_uv_command(),
        *("sync", "--frozen", "--inexact", "--quiet", "--reinstall-package=crowdgauge"),
        f"--python={_find_python()}",
        *([f"--extra={extra}"] if extra else []),
    )
    marker_path.write_text(digest)
    return _VENV_DIRECTORY / _BIN_DIRECTORY_NAME


def find_system_node():
    """Return the `node` on PATH, or None if there is none of NODE_MAJOR_VERSION or later."""
    if node := shutil.which("node"):
        version = subprocess.run([node, "--version"], capture_output=True, text=True).stdout
        if (major := re.match(r"v(\d+)", version)) and int(major[1]) >= NODE_MAJOR_VERSION:
            return Path(node)
    return None


def find_node():
    """Return a `node` of NODE_MAJOR_VERSION or later, fetching one if PATH has none."""
    return find_system_node() or _fetch_program("node", "nodejs", NODE_MAJOR_VERSION)


def run_script(main):
    try:
        main()
    except KeyboardInterrupt:
        sys.exit(130)


def _find_python():
    """Return an interpreter of the version in .python-version, fetching one if there is none."""
    command = [*_get_uv_command(), "python", "find", "--system", _PYTHON_VERSION]
    python_path = subprocess.run(command, capture_output=True, text=True).stdout.strip()
    return python_path or _fetch_program("python", "python", _PYTHON_VERSION)


def _fetch_program(program, package, version):
    prefix = _TOOLS_DIRECTORY / f"{package}-{version}"
    if not (prefix / "complete").exists():
        print(f"Fetching {package} {version} from conda-forge ...", file=sys.stderr)
        installer = ROOT / "scripts" / "conda_forge.py"
        _run_installer(_prepare_bootstrap(), installer, prefix, f"{package} {version}.*")
        (prefix / "complete").touch()
    return Path(shutil.which(program, path=os.pathsep.join([str(prefix / "bin"), str(prefix)])))


def _get_uv_command():
    return [_prepare_bootstrap(), "-m", "uv"]


def _prepare_bootstrap():
    """Return the interpreter of a small environment with the locked uv and py-rattler."""
    lock = (ROOT / "uv.lock").read_text(encoding="utf-8")
    versions = re.findall(r'^name = "(py-rattler|uv)"\nversion = "(.+)"', lock, re.MULTILINE)
    directory = _TOOLS_DIRECTORY / "-".join(part for pair in versions for part in pair)
    python = directory / _BIN_DIRECTORY_NAME / "python"
    if not (directory / "complete").exists():
        _run_installer(sys.executable, "-m", "venv", "--clear", directory)
        _run_installer(python, "-m", "pip", "install", "--quiet", *map("==".join, versions))
        (directory / "complete").touch()
    return python


def _run_installer(*command):
    variables = os.environ | {
        "UV_PROJECT_ENVIRONMENT": str(_VENV_DIRECTORY),
        "UV_VENV_RELOCATABLE": "1",
    }
    # stdout is reserved for the crowdgauge command, which may write JSON to it.
    # stderr is printed only on failure, since after Ctrl-C it is only a traceback.
    result = subprocess.run(
        command, cwd=ROOT, env=variables, stdout=sys.stderr, stderr=subprocess.PIPE
    )
    if result.returncode:
        sys.stderr.buffer.write(result.stderr)
        sys.exit("The installation failed; the lines above say why.")


def _list_build_inputs():
    """Return the files that an editable install depends on."""
    web_directory = CONSOLE / "web"
    sources = [
        *web_directory.glob("*.js*"),
        *web_directory.glob("public/*"),
        *web_directory.glob("src/**/*.*"),
    ]
    settings = [ROOT / name for name in ("pyproject.toml", "uv.lock", ".python-version")]
    return [*settings, *sorted(path for path in sources if path.name != "schema.d.ts")]
