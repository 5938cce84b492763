"""The entry point's exit codes and error output."""

import signal
import subprocess
import sys
from importlib.metadata import version

import pytest

from crowdgauge.app.data_directory import open_data_directory
from crowdgauge.cli.main import main
from crowdgauge.store.keys import create_key


@pytest.fixture
def run_crowdgauge(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OPENCV_FOR_THREADS_NUM", "1")

    def run_crowdgauge(*arguments):
        monkeypatch.setattr(sys, "argv", ["crowdgauge", *arguments])
        with pytest.raises(SystemExit) as raised:
            main()
        return raised.value.code or 0, *capsys.readouterr()

    handler = signal.getsignal(signal.SIGINT)
    yield run_crowdgauge
    signal.signal(signal.SIGINT, handler)


@pytest.mark.parametrize(
    ("arguments", "expected_exit_code", "expected_message"),
    [
        (["analyse"], 2, "Did you mean 'analyze'"),
        (["analyze", "a.mp4", "--fps", "ten"], 2, "--fps"),
        (["analyze", "a.mp4", "rtsp://admin:SECRET@camera.invalid/live"], 2, "extra argument"),
        (["analyze", *(f"{index}.jpg" for index in range(999))], 2, "...); quote a name"),
        (["keys", "create", "desk", "--role", "boss"], 2, "'--role': 'boss' is not one of"),
        (["analyze", "admin:SECRET@camera.invalid/live"], 1, "crowdgauge run"),
        (["analyze", "u:SECRET@camera.invalid/live"], 1, "crowdgauge run"),
        (["analyze", "a.mp4", "--config", "two\nlines.yaml"], 1, r"two\nlines.yaml"),
        (["keys", "list", "--data-dir", "~no-such-user"], 1, "no database in"),
        (["keys", "list", "--data-dir", "long" * 100], 1, "longlong"),
        (["backup", "copy.db", "--database-url", "sqlite:///typo.db"], 1, "no database at typo.db"),
    ],
)
def test_invalid_argument_gives_one_line_error_without_secret(
    run_crowdgauge, tmp_path, arguments, expected_exit_code, expected_message
):
    exit_code, stdout, stderr = run_crowdgauge(*arguments)
    (line,) = stderr.splitlines()
    assert (exit_code, stdout) == (expected_exit_code, "")
    assert expected_message in line
    assert "SECRET" not in line
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("arguments", "expected_exit_code"), [([], 2), (["keys"], 2), (["--help"], 0)]
)
def test_help_is_printed_to_stdout(run_crowdgauge, arguments, expected_exit_code):
    exit_code, stdout, stderr = run_crowdgauge(*arguments)
    assert (exit_code, stderr) == (expected_exit_code, "")
    assert "Usage" in stdout


def test_version_flag_prints_package_version(run_crowdgauge):
    assert run_crowdgauge("--version") == (0, f"crowdgauge {version('crowdgauge')}\n", "")


def run_main(setup_code, *arguments):
    code = f"{setup_code}\nfrom crowdgauge.cli.main import main\nmain()"
    return subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True)


def test_help_imports_no_large_library():
    process = run_main("import atexit, sys; atexit.register(lambda: print(*sys.modules))", "--help")
    assert not {"numpy", "pydantic", "rich", "sqlalchemy"} & set(process.stdout.split())


INTERRUPT_ON_IMPORT_CODE = """
import signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)
def on_import(event, arguments):
    if event == "import" and arguments[0] == "{}":
        try:
            signal.raise_signal(signal.SIGINT)
        except KeyboardInterrupt:
            raise {}
sys.addaudithook(on_import)
"""


@pytest.mark.parametrize("library", ["typer", "numpy"])
@pytest.mark.parametrize("error", ["KeyboardInterrupt", "ImportError"])
def test_interrupt_during_import_exits_without_output(library, error):
    process = run_main(INTERRUPT_ON_IMPORT_CODE.format(library, error), "analyze", "a.mp4")
    assert (process.returncode, process.stderr.strip()) == (130, "")


def test_unencodable_key_id_is_printed_with_replacements(tmp_path):
    with open_data_directory(tmp_path) as database, database.write() as connection:
        create_key(connection, "北口-desk", "viewer")
    ascii_stdout_code = "import sys; sys.stdout.reconfigure(encoding='ascii')"
    process = run_main(ascii_stdout_code, "keys", "list", "--data-dir", tmp_path)
    assert (process.returncode, process.stderr) == (0, "")
    assert "??-desk" in process.stdout
