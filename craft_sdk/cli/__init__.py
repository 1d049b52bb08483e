"""The commands. Each parses its options and calls the library."""

import functools
import inspect
import os
import sys
from collections.abc import Callable
from typing import Annotated, Any

import typer

from craft_sdk.errors import CraftError
from craft_sdk.support.terminal import say

SOME_FAILED, WRONG_SET_UP, INTERRUPTED, PIPE_CLOSED = 1, 2, 130, 141


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version  # slow to load, and rarely wanted

        print(f"craft-sdk {version('craft-sdk')}")
        raise typer.Exit


_Version = Annotated[bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")]


def command(function: Callable[..., None], needs_arguments: bool = True) -> typer.Typer:
    """An app for one function, which ends on expected errors with a message and an exit status, not a traceback.

    It gains `--version`. If it `needs_arguments` and is given none, it prints its help.
    """

    @functools.wraps(function)
    def guarded(version: bool, **options: Any) -> None:
        try:
            function(**options)
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the flush at exit fails again
            raise typer.Exit(PIPE_CLOSED) from None
        except KeyboardInterrupt:
            say("interrupted")
            raise typer.Exit(INTERRUPTED) from None
        except (CraftError, OSError) as error:
            say(f"error: {error}")
            raise typer.Exit(WRONG_SET_UP) from None

    own = inspect.signature(function)  # Typer makes the options from this
    version = inspect.Parameter("version", inspect.Parameter.KEYWORD_ONLY, default=False, annotation=_Version)
    guarded.__signature__ = own.replace(parameters=[*own.parameters.values(), version])  # type: ignore[attr-defined]
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.command(no_args_is_help=needs_arguments)(guarded)
    return app
