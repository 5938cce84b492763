"""Run every check, installing what they need first. Arguments go to pytest."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

from environment import ROOT, prepare_environment, run_script

_TYPED_PLATFORMS = ("linux", "win32", "darwin")
_WHEEL_PLATFORMS = ("x86_64-pc-windows-msvc", "aarch64-apple-darwin", "aarch64-manylinux_2_35")
# Many tests wait on servers, so three workers suit two cores. tests/conftest.py orders the files.
_PYTEST_OPTIONS = ("--numprocesses=3", "--dist=loadfile", "--no-loadscope-reorder")


def list_static_checks():
    yield "lock file", ["uv", "lock", "--check"]
    yield "lint", ["ruff", "check", "."]
    yield "format", ["ruff", "format", "--check", "."]
    yield "the console's lint and types", ["python", "scripts/console.py", "check"]
    yield "import order", ["lint-imports"]
    for platform in _TYPED_PLATFORMS:
        cache = f"--cache-dir=.mypy_cache/{platform}"
        yield f"types on {platform}", ["mypy", f"--platform={platform}", cache]
    for platform in _WHEEL_PLATFORMS:
        # Resolves the runtime dependencies as that system would, and fails if one lacks a wheel.
        resolve_command = [
            "uv",
            "pip",
            "compile",
            "pyproject.toml",
            "--only-binary=:all:",
            "--quiet",
        ]
        target_options = [f"--python-platform={platform}", f"--output-file=.cache/{platform}.txt"]
        yield f"wheels for {platform}", [*resolve_command, *target_options]


def run_checks(pytest_arguments, run_program):
    """Run the static checks beside the tests. Return the names of the checks that failed."""
    captured_output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    executor = ThreadPoolExecutor(1)
    try:
        static_results = {
            name: executor.submit(run_program, *command, **captured_output)
            for name, command in list_static_checks()
        }
        print("== tests", flush=True)
        exit_codes = {
            "tests": run_program("pytest", *_PYTEST_OPTIONS, *pytest_arguments).returncode
        }
        for name, future in static_results.items():
            print(f"\n== {name}", flush=True)
            sys.stdout.buffer.write(future.result().stdout)
            exit_codes[name] = future.result().returncode
    finally:
        executor.shutdown(cancel_futures=True)
    return [name for name, exit_code in exit_codes.items() if exit_code]


def main():
    # Without cached bytecode, each of the tests' subprocesses would compile all of its imports.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    bin_directory = prepare_environment("dev")
    environment = os.environ | {
        "PATH": f"{bin_directory}{os.pathsep}{os.environ['PATH']}",
        "MACOSX_DEPLOYMENT_TARGET": "14.0",  # The oldest macOS that PyAV has wheels for.
        "OMP_WAIT_POLICY": "PASSIVE",  # torch's idle threads would spin on other workers' cores.
    }

    def run_program(program, *arguments, **options):
        command = [bin_directory / program, *arguments]
        return subprocess.run(command, cwd=ROOT, env=environment, **options)

    if failed_checks := run_checks(sys.argv[1:], run_program):
        sys.exit(f"\nFailed: {', '.join(failed_checks)}")
    print("\nEvery check passed.")


if __name__ == "__main__":
    run_script(main)
