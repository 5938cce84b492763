"""The typer application and its error handling.

A command's module imports what it needs inside its function, so that `--help` stays fast.
"""

import io
import sys
import textwrap
from collections.abc import Callable
from typing import Annotated, NoReturn

import typer

from crowdgauge.cli import (
    adapt,
    backup,
    evaluate,
    export,
    keys,
    models,
    onvif,
    recordings,
    services,
    train,
)
from crowdgauge.cli.analyze import analyze
from crowdgauge.cli.audit import audit
from crowdgauge.cli.doctor import doctor
from crowdgauge.cli.validate import validate
from crowdgauge.errors import UserError

app = typer.Typer(
    help="Live headcounts, crowd density and alerts from a building's existing cameras.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # Rich's formatting would quadruple the time of --help.
    context_settings={"help_option_names": ["--help", "-h"], "max_content_width": 120},
)


_COMMANDS: dict[str, Callable[..., None]] = {
    "demo": services.demo,
    "run": services.run,
    "analyze": analyze,
    "audit": audit,
    "validate": validate,
    "doctor": doctor,
    "ingest": services.ingest,
    "aggregator": services.aggregator,
    "backup": backup.backup,
    "restore": backup.restore,
    "migrate": backup.migrate,
    "train": train.train,
    "label": train.label,
    "adapt": adapt.adapt,
    "eval": evaluate.evaluate,
    "export": export.export,
}
for name, command in _COMMANDS.items():
    # Without short_help, the list of commands truncates each summary.
    app.command(name, short_help=(command.__doc__ or "").partition("\n")[0])(command)
app.add_typer(models.app, name="models")
app.add_typer(keys.app, name="keys")
app.add_typer(recordings.app, name="recordings")
app.add_typer(onvif.app, name="onvif")


def _print_version(is_requested: bool) -> None:
    if is_requested:
        from importlib.metadata import version

        print(f"crowdgauge {version('crowdgauge')}")
        raise typer.Exit


@app.callback()
def _parse_global_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def run_command() -> NoReturn:
    """Run the command in `sys.argv`. A user error prints one line, without a traceback."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # A pipe on Windows is not UTF-8.
    try:
        sys.exit(app(standalone_mode=False) or 0)
    except UserError as error:
        _exit_with_error(str(error), 1)
    except OSError as error:  # A full disk under standard output, or a name that is too long.
        _exit_with_error(f"{error.filename}: {error.strerror}" if error.filename else str(error), 1)
    except typer.TyperException as error:
        message = error.format_message()
        if message.startswith("Usage:"):  # A command without arguments.
            print(message)
            sys.exit(error.exit_code)
        # The parser quotes unexpected arguments, and an address may contain a password.
        for argument in sys.argv[1:]:
            if "://" in argument:
                message = message.replace(argument.partition("://")[2] or "***", "***")
        _exit_with_error(f"{_reword_parser_error(message)} (see --help)", error.exit_code)


def _reword_parser_error(message: str) -> str:
    if message.startswith("Got unexpected extra argument"):
        # A shell glob may have expanded to thousands of arguments.
        prefix = textwrap.shorten(message, 100, placeholder=" ...)")
        return f"{prefix}; quote a name that has spaces, and give images as their directory"
    return message.replace("Value error, ", "")


def _exit_with_error(message: str, exit_code: int) -> NoReturn:
    from crowdgauge.telemetry.logs import escape_unprintable

    # A file name may contain a newline or terminal escape codes.
    print(f"crowdgauge: {escape_unprintable(message)}", file=sys.stderr)
    sys.exit(exit_code)
