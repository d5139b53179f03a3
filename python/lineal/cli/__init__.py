"""The ``lineal`` command."""

import io
import re
import sys
import warnings
from collections.abc import Sequence

from lineal._optional import require

_OPTION = re.compile(r"\b(delimiter|decimal|thousands|encoding|skip|unseen|cov_type|clusters)=")


def _for_the_shell(message: object) -> str:
    """A message with Python's options spelt as the command's, and no control characters."""
    text = str(message).replace("missing='drop'", "--drop-missing")
    text = _OPTION.sub(lambda found: f"--{found[1].replace('_', '-')} ", text)
    return "".join(c if c.isprintable() else " " for c in text)


def _show_warning(message: object, *_: object, **__: object) -> None:
    print(f"lineal: warning: {_for_the_shell(message)}", file=sys.stderr)


def main(arguments: Sequence[str] | None = None) -> None:
    """Exits with 1 for a mistake in the data or the formula, and 2 for one in the arguments."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(
            errors="backslashreplace"
        )  # Not every encoding has R² and the names.
    try:
        require("typer", "cli")
        from lineal.cli.commands import app

        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            app(arguments, prog_name="lineal")
    except (ValueError, OSError, MemoryError, ModuleNotFoundError) as error:
        has_path = isinstance(error, OSError) and error.filename
        message = f"{error.filename}: {error.strerror}" if has_path else error  # type: ignore[union-attr]
        print(f"lineal: error: {_for_the_shell(message)}", file=sys.stderr)
        sys.exit(1)
