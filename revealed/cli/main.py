"""The ``revealed`` command."""

import atexit
import gc
import io
import os
import sys
from importlib.metadata import version
from typing import Annotated

import typer

from revealed.cli.commands import Root, Verb
from revealed.cli.interrupts import interruptible
from revealed.cli.terminal import say

app = typer.Typer(
    cls=Root,
    help="Inverse reinforcement learning on human behaviour, checked against ground truth.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

for verb, purpose in {
    "simulate": "Simulate a cohort with known parameters.",
    "validate": "Simulate a cohort, recover its parameters and score them against the truth.",
    "fit": "Estimate rewards or beliefs from a log.",
}.items():
    app.add_typer(typer.Typer(cls=Verb, help=purpose, no_args_is_help=True), name=verb)


def _print_version(asked: bool) -> None:
    if asked:
        say(f"revealed {version('revealed')}")
        raise typer.Exit


@app.callback()
def _global_options(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    pass


def main() -> None:
    """Run the command. Bad input ends in a short message; ``REVEALED_TRACEBACK=1`` shows where it arose."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a pipe on Windows cannot take every page name
    gc.set_threshold(200_000)  # loading the libraries makes many objects and no garbage
    atexit.register(gc.freeze)  # nor need they be searched for garbage once more, on the way out
    try:
        with interruptible():
            app()
    except (ValueError, OSError, ImportError, MemoryError) as error:
        if os.environ.get("REVEALED_TRACEBACK"):
            raise
        say(f"Error: {str(error) or type(error).__name__}", "red", error=True)
        sys.exit(1)
