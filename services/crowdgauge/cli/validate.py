"""`crowdgauge validate`."""

from pathlib import Path
from typing import Annotated

import typer

from crowdgauge.errors import UserError


def validate(
    files: Annotated[list[Path], typer.Argument(metavar="FILE", help="Site files.")],
) -> None:
    """Check site files without connecting anywhere.

    Variables that hold secrets need not be set. It exits with 1 if a file is invalid.
    """
    from crowdgauge.app.validate import describe_site, validate_site_file
    from crowdgauge.telemetry.logs import escape_unprintable

    exit_code = 0
    for path in files:
        try:
            result = validate_site_file(path)
        except UserError as error:
            typer.echo(f"crowdgauge: {escape_unprintable(str(error))}", err=True)
            exit_code = 1
            continue
        line = f"{path}: {describe_site(result.site)}"
        if result.unset_variables:
            line += f"; not set, so not checked: {', '.join(result.unset_variables)}"
        typer.echo(escape_unprintable(line))
    raise typer.Exit(exit_code)
