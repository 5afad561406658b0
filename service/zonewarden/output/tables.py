"""Rows for a terminal, a spreadsheet or a Markdown page."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from unicodedata import category, east_asian_width

from zonewarden.core.foreign import with_readable_paths
from zonewarden.core.text import printable

Row = Sequence[object]

_FORMULA = re.compile(r"\s*[=+\-@]")
# This is markup, and what GitHub and GitLab turn into formulas and emoji.
_MARKUP = re.compile(r"[\\`*\[\]|~$!]|(?<![^\W_])_|_(?![^\W_])|:(?=[a-z_]+:)")
# They link mentions, references and addresses after reading the Markdown, so only a break in the text stops them.
_AUTOLINK = re.compile(r"@(?=\S)|#(?=\d)|:(?=//)|(?<=www)\.", re.IGNORECASE)
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})


def text_table(headers: Sequence[str], rows: Iterable[Row]) -> Iterator[str]:
    table = [
        [header.upper() for header in headers],
        *([with_readable_paths(_cell(value)) for value in row] for row in rows),
    ]
    widths = [max(map(width, column)) for column in zip(*table, strict=True)]
    for row in table:
        padded = (cell + " " * (room - width(cell)) for cell, room in zip(row, widths, strict=True))
        yield "  ".join(padded).rstrip() + "\n"


def csv_table(headers: Sequence[str], rows: Iterable[Row]) -> Iterator[str]:
    for row in chain([headers], rows):
        line = io.StringIO()
        csv.writer(line).writerow(map(_csv_cell, row))
        yield line.getvalue()


def markdown_table(headers: Sequence[str], rows: Iterable[Row]) -> Iterator[str]:
    yield f"| {' | '.join(headers)} |\n|{' --- |' * len(headers)}\n"
    for row in rows:
        yield f"| {' | '.join(map(markdown_text, row))} |\n"


def markdown_text(value: object) -> str:
    """Escapes inline text so that it shows as it is."""
    text = _MARKUP.sub(r"\\\g<0>", _cell(value)).translate(_ENTITIES)
    return _AUTOLINK.sub(r"\g<0>&#8203;", text)


def _cell(value: object) -> str:
    if isinstance(value, bool):
        return "true" if value else "false"
    return "" if value is None else printable(str(value))


def _csv_cell(value: object) -> str:
    text = _cell(value)
    return f"'{text}" if isinstance(value, str) and _FORMULA.match(value) else text


_CODES = {"error": "1;31", "warning": "1;33", "info": "1;36", "good": "1;32", "frame": "1;34", "bold": "1", "dim": "2"}
_TAKES_NO_ROOM = ("Mn", "Me", "Cf")


def paint(text: str, style: str, colour: bool) -> str:
    return f"\x1b[{_CODES[style]}m{text}\x1b[0m" if colour and text else text


def width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(2 if east_asian_width(char) in "WF" else 1 for char in text if category(char) not in _TAKES_NO_ROOM)
