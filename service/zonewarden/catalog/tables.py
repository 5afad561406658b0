"""The data files, and rows that a user adds to them."""

import csv
from functools import cache
from pathlib import Path
from typing import NamedTuple

Row = dict[str, str]

_DATA = Path(__file__).with_name("data")


class Addition(NamedTuple):
    """A user's row. Cells are as in the data file: `;` between list items, and a missing one is empty."""

    table: str
    cells: tuple[tuple[str, str], ...]


@cache
def shipped_rows(table: str) -> list[Row]:
    with (_DATA / f"{table}.csv").open(encoding="utf-8", newline="") as lines:
        return list(csv.DictReader(lines))


def columns(table: str) -> list[str]:
    return list(shipped_rows(table)[0])


def date_of(table: str) -> str:
    return next(row["date"] for row in shipped_rows("sources") if row["table"] == table)


def items(cell: str) -> tuple[str, ...]:
    return tuple(cell.split(";")) if cell else ()


def numbers(cell: str) -> tuple[int, ...]:
    return tuple(map(int, items(cell)))
