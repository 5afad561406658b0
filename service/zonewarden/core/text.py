"""Text from a repository, made safe to store and pleasant to read."""

import re
from collections.abc import Iterable

_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """One line that any database, XML parser or terminal takes: what they would not is spelt as an escape."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def listing(words: Iterable[object], last: str = "and", most: int = 6) -> str:
    """`a, b and c`, cut short past `most` words."""
    names = [str(word) for word in words]
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1} more"]
    return f"{', '.join(names[:-1])} {last} {names[-1]}" if len(names) > 1 else "".join(names)


def counted(number: float, noun: str, plural: str = "") -> str:
    return f"{number:,.10g} {noun if number == 1 else plural or noun + 's'}"


def whole_number(text: str, most_digits: int = 8) -> int | None:
    """None unless it is nothing but ASCII digits, and few enough to be a count."""
    return int(text) if text.isascii() and text.isdigit() and len(text) <= most_digits else None
