"""The scripts that install, run and check a checkout, with fake programs."""

import os
import runpy
import signal
import subprocess
import sys
from pathlib import Path

from tests.support.waiting import wait_until

RUN_SCRIPT = Path(__file__).parents[1] / "scripts" / "run.py"


def start_run_script(directory, installer_code):
    """Run the script, with `installer_code` replacing Python's `venv` module."""
    (directory / "venv.py").write_text(installer_code)
    variables = {
        "CROWDGAUGE_VENV": directory / "installed",
        "CROWDGAUGE_TOOLS": directory / "tools",
        "PYTHONPATH": directory,
    }
    return subprocess.Popen(
        [sys.executable, RUN_SCRIPT],
        env=os.environ | {name: str(path) for name, path in variables.items()},
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def test_interrupt_during_installation_exits_without_traceback(tmp_path):
    marker_path = tmp_path / "started"
    process = start_run_script(
        tmp_path, f"import time; open({str(marker_path)!r}, 'w'); time.sleep(60)"
    )
    wait_until(marker_path.exists)
    os.killpg(process.pid, signal.SIGINT)
    (line,) = process.communicate()[1].splitlines()
    assert (process.returncode, line.split()[0]) == (130, "Installing")


def test_failed_installation_reports_cause(tmp_path):
    process = start_run_script(tmp_path, "raise SystemExit('no space')")
    assert "no space\nThe installation failed" in process.communicate()[1]
    assert process.returncode == 1


def test_failures_of_tests_and_concurrent_checks_are_all_reported(monkeypatch, capfd):
    def run_program(program, *_arguments, **_options):
        exit_code = int(program in ("pytest", "lint-imports"))
        return subprocess.CompletedProcess(program, exit_code, f"{program} ran\n".encode())

    monkeypatch.syspath_prepend(RUN_SCRIPT.parent)
    run_checks = runpy.run_path(str(RUN_SCRIPT.with_name("test.py")))["run_checks"]

    assert run_checks([], run_program) == ["tests", "import order"]
    assert "== import order\nlint-imports ran\n" in capfd.readouterr().out
