"""A case is a small repository, and everything that a scan of it should say."""

from typing import NamedTuple


class Case(NamedTuple):
    title: str
    # Objects, a configuration, or the text of a file.
    contents: tuple
    # Of the one finding of the rule under test; None where it must be silent.
    severity: str | None
    # The rules of all other warnings and errors, once for each finding.
    also: tuple[str, ...]


def _cases(severity):
    return lambda title, *contents, also="": Case(title, contents, severity, tuple(also.split()))


error, warning, info, silent = map(_cases, ("error", "warning", "info", None))
