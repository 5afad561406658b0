"""A finding's source lines, cut into the pieces that a page marks."""

from itertools import groupby
from typing import NamedTuple

from zonewarden.core.finding import Finding, Json, Location


class Piece(NamedTuple):
    text: str
    # `primary`, `related`, or empty for the text between spans.
    role: str


class SourceLine(NamedTuple):
    number: int
    pieces: list[Piece]
    # What the finding says of each span.
    labels: list[Piece]


def excerpts(violation: Json) -> dict[str, list[SourceLine]]:
    """The lines that take part, by file. The file to edit comes first."""
    finding = Finding.from_json(violation)
    files: dict[str, list[SourceLine]] = {finding.primary.path: []}
    places = sorted({finding.primary, *finding.related})
    # A long line is stored as a window around each span, and only spans in one window can be shown together.
    for (path, *_), spans in groupby(places, lambda place: (place.path, place.line, place.source)):
        files.setdefault(path, []).append(_line(list(spans), finding.primary))
    return files


def _line(spans: list[Location], primary: Location) -> SourceLine:
    text = spans[0].source
    roles = [""] * len(text)
    named = [(span, "primary" if span == primary else "related") for span in spans]
    for span, role in sorted(named, key=lambda entry: entry[0] == primary):
        start = max(span.column - span.source_column, 0)
        roles[start : start + span.length] = [role] * len(roles[start : start + span.length])
    runs = groupby(zip(text, roles, strict=True), lambda pair: pair[1])
    pieces = [Piece("".join(letter for letter, _ in run), role) for role, run in runs]
    return SourceLine(spans[0].line, pieces, [Piece(span.message, role) for span, role in named if span.message])
