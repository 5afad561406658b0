"""Cuts a file into documents before any is parsed, and limits how much of the file is read."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from zonewarden.core.finding import Location
from zonewarden.parse.node import Node

MAX_DEPTH = 100
MAX_LINES = 500_000
MAX_DOCUMENTS = 10_000
MAX_FAILED_DOCUMENTS = 200
MAX_VALUES = 300_000
MAX_ALIASED_VALUES = 200_000
# This limit counts the documents that do not parse as they are written.
MAX_MASKED_CHARACTERS = 2**20


class YamlError(Exception):
    """A document cannot be read. `problem` never quotes the file; line and column start at 1."""

    def __init__(self, problem: str, line: int, column: int = 1) -> None:
        super().__init__(problem, line, column)
        self.problem = problem
        self.line = line
        self.column = column

    def __str__(self) -> str:
        return f"line {self.line}: {self.problem}"


class LimitError(YamlError):
    """The document may be valid, but reading it would cost too much."""


def too_deep(line: int) -> LimitError:
    return LimitError(f"values are nested deeper than the limit of {MAX_DEPTH} levels", line)


def too_many_values(line: int) -> LimitError:
    return LimitError(f"the file holds more than the limit of {MAX_VALUES:,} values", line)


class Budget:
    """What the documents of one file have used so far."""

    def __init__(self) -> None:
        self.values = 0
        self.aliased = 0
        self.masked = 0

    def spend(self, values: int, line: int) -> None:
        self.values += values
        if self.values > MAX_VALUES:
            raise too_many_values(line)

    def spend_on_masking(self, characters: int, line: int) -> None:
        if self.masked + characters > MAX_MASKED_CHARACTERS:
            limit = f"{MAX_MASKED_CHARACTERS // 2**20} MiB"
            raise LimitError(f"the file holds more than the limit of {limit} of text that is not valid YAML", line)
        self.masked += characters

    def spend_on_alias(self, values: int, line: int) -> None:
        if self.aliased + values > MAX_ALIASED_VALUES:
            raise LimitError(f"aliases expand to more than the limit of {MAX_ALIASED_VALUES:,} values", line)
        self.aliased += values


# The keys and list indexes that lead to a value.
Trail = tuple[str | int, ...]


class Repeat(NamedTuple):
    """A key that one mapping has twice."""

    trail: Trail
    kept: Location
    lost: Location


class Parsed(NamedTuple):
    # None for a document without content.
    root: Node | None
    repeats: tuple[Repeat, ...] = ()


_MARKER = re.compile(r"\n(---(?=[\s#]|\Z)|(?:-{4,}|\.\.\.)(?=[ \t]*(?:#.*)?(?:\n|\Z)))")
_DIRECTIVE = re.compile(r"^%(?:YAML|TAG) .*", re.MULTILINE)
_JSON_START = re.compile(r"\s*+[{\[][\s{\[]*+\"")
_NOT_SPACE = re.compile(r"\S")
# Each repeat of a group takes memory until its atomic group ends, so the escapes are taken a thousand at a time.
_JSON_STRING = re.compile(r'"[^"\\]*+(?>(?:\\.[^"\\]*+){1,1000})*"')


class Document(NamedTuple):
    text: str
    # Where the text starts in the file, from 1.
    line: int = 1
    column: int = 1
    # What stands before it, on its first line: `---`, `...`, a longer row of dashes, or nothing.
    marker: str = ""


def split(text: str) -> Iterator[Document]:
    """Raises `LimitError` after the last document that is within the limit."""
    if len(text) > MAX_LINES and text.count("\n") > MAX_LINES:
        raise LimitError(f"the file holds more than the limit of {MAX_LINES:,} lines", 1)
    is_json = _JSON_START.match(text)
    if is_json and text.count(",") > MAX_VALUES:
        raise too_many_values(1)
    for number, document in enumerate(_json_values(text) if is_json else _yaml_documents(text)):
        if number == MAX_DOCUMENTS:
            raise LimitError(f"the file holds more than the limit of {MAX_DOCUMENTS:,} documents", document.line)
        yield document


def _yaml_documents(text: str, line: int = 1, column: int = 1) -> Iterator[Document]:
    # One character is found far faster than a word.
    if "%" in text and ("%YAML " in text or "%TAG " in text):
        text = _DIRECTIVE.sub("", text)
    start, marker = 0, ""
    for found in _MARKER.finditer("\n" + text) if "---" in text or "..." in text else ():
        yield Document(text[start : found.start()], line, column, marker)
        line += text.count("\n", start, found.start())
        start, marker, column = found.end() - 1, found[1], len(found[1]) + 1
    yield Document(text[start:], line, column, marker)


def _json_values(text: str) -> Iterator[Document]:
    """Yields JSON values that stand back to back. From the first that is not JSON, the rest is YAML."""
    import json

    # Only where each value ends is wanted.
    decoder = json.JSONDecoder(object_pairs_hook=len, parse_int=len, parse_float=len)
    start, line, column = 0, 1, 1
    while value := _NOT_SPACE.search(text, start):
        try:
            _, end = decoder.raw_decode(text, value.start())
        except (ValueError, RecursionError):
            yield from _yaml_documents(text[start:].replace("\t", " "), line, column)
            return
        source = text[start:end]
        yield Document(_json_as_yaml(source), line, column)
        line += source.count("\n")
        column = len(source) - source.rfind("\n") if "\n" in source else column + len(source)
        start = end


def _json_as_yaml(source: str) -> str:
    """YAML has no tabs for indentation and no surrogate escapes. No value moves."""
    import json

    def respell(string: re.Match[str]) -> str:
        if "\\ud" not in string[0].lower():
            return string[0]
        value = json.loads(string[0]).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        escaped = json.dumps(value, ensure_ascii=False)
        return re.sub("[\x7f-\x9f\u2028\u2029]", lambda found: f"\\u{ord(found[0]):04x}", escaped).ljust(len(string[0]))

    source = source.replace("\t", " ")
    return _JSON_STRING.sub(respell, source) if "\\ud" in source or "\\uD" in source else source
