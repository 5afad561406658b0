"""What the commands share: writing a result, colour, and a line of progress."""

import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import click

from zonewarden.core.errors import ZonewardenError
from zonewarden.core.text import printable

if TYPE_CHECKING:
    from zonewarden.history.queries.filters import FilterError

FILE = click.Path(dir_okay=False, path_type=Path)

# A command takes these filters as arguments, and not as options.
_ARGUMENTS = ("zone", "of", "DATE")
_CHUNKS_AT_ONCE = 100
_QUIET_SECONDS = 0.5
_REDRAW_SECONDS = 0.1
_CLEAR_LINE = "\r\x1b[K"


def format_option(*formats: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    return click.option("--format", type=click.Choice(formats), default="text", show_default=True)


def concurrency_option(default: int | Callable[[], int], shown: str) -> Callable[[Callable[..., Any]], Any]:
    limits = click.IntRange(1, 256)
    return click.option("--concurrency", type=limits, default=default, show_default=shown, help="Jobs to run at once.")


@contextmanager
def filters_as_options() -> Iterator[None]:
    """Reports a bad filter under the name that it has on the command line."""
    from zonewarden.history.queries.filters import FilterError

    try:
        yield
    except FilterError as error:
        raise ZonewardenError(as_option(error)) from error


def as_option(error: "FilterError") -> str:
    option = {"since": "from", "until": "to"}.get(error.name, error.name.replace("_", "-"))
    return error.problem if error.name in _ARGUMENTS else f"--{option}: {error.problem}"


def wants_colour() -> bool:
    return sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def notify(note: str) -> None:
    print(f"zonewarden: {printable(note)}", file=sys.stderr)


def emit(chunks: Iterable[str], output: Path | None = None) -> None:
    """Writes a result to a file or to standard output, as UTF-8 whatever the locale."""
    try:
        if output is None or str(output) == "-":
            _write(chunks, sys.stdout.buffer)
        else:
            with output.open("wb") as file:
                _write(chunks, file)
    except OSError as error:
        if output is None:
            # Otherwise the interpreter fails again, flushing at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        # A reader such as `head` may stop when it has enough.
        if not isinstance(error, BrokenPipeError):
            raise ZonewardenError(f"cannot write {output or 'to standard output'}: {error.strerror}") from error


def _write(chunks: Iterable[str], file: BinaryIO) -> None:
    # Under PYTHONUNBUFFERED, as in most containers, each write is a system call.
    remaining = iter(chunks)
    while batch := list(islice(remaining, _CHUNKS_AT_ONCE)):
        file.write("".join(batch).encode(errors="backslashreplace"))
    file.flush()


@contextmanager
def progress_line(activity: str) -> Iterator[Callable[[int, int], None] | None]:
    """Shows a counter on a terminal's standard error once the work has taken a while, and clears it after."""
    if not sys.stderr.isatty() or os.environ.get("TERM") == "dumb":
        yield None
        return
    next_draw, drawn = time.monotonic() + _QUIET_SECONDS, False

    def show(done: int, total: int) -> None:
        nonlocal next_draw, drawn
        if time.monotonic() >= next_draw:
            next_draw, drawn = time.monotonic() + _REDRAW_SECONDS, True
            print(f"{_CLEAR_LINE}{activity} {done:,} of {total:,}", end="", file=sys.stderr, flush=True)

    try:
        yield show
    finally:
        if drawn:
            print(_CLEAR_LINE, end="", file=sys.stderr, flush=True)
