"""The commands. Each parses its options and calls the library."""

import functools
import os
import sys
from collections.abc import Callable
from typing import Any

import typer

from craft_sdk.errors import CraftError
from craft_sdk.support.terminal import say

SOME_FAILED, WRONG_SET_UP, INTERRUPTED, PIPE_CLOSED = 1, 2, 130, 141


def command(function: Callable[..., None]) -> typer.Typer:
    """An app for one function, which ends on expected errors with a message and an exit status, not a traceback."""

    @functools.wraps(function)
    def guarded(**options: Any) -> None:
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

    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.command(no_args_is_help=True)(guarded)
    return app
