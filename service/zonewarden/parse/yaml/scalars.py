"""What an unquoted scalar means to kubectl: YAML 1.1, without dates and base-60 numbers."""

import math
import re
from collections.abc import Callable
from typing import Generic, TypeVar

Scalar = str | int | float | bool | None
_Meaning = TypeVar("_Meaning")

NULLS = frozenset({"", "~", "null", "Null", "NULL"})
WORDS: dict[str, Scalar] = {
    **dict.fromkeys(NULLS),
    **dict.fromkeys(("y", "Y", "yes", "Yes", "YES", "on", "On", "ON", "true", "True", "TRUE"), True),
    **dict.fromkeys(("n", "N", "no", "No", "NO", "off", "Off", "OFF", "false", "False", "FALSE"), False),
}
_INTEGER = re.compile(r"[-+]?(?:0[xX][0-9a-fA-F]+|0[oO][0-7]+|0[bB][01]+|(?P<octal>0[0-7]*)|[1-9][0-9]*)")
_FLOAT = re.compile(r"[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?")
# Longer texts are neither numbers nor worth remembering.
_LONGEST = 128
_MOST_REMEMBERED = 32768


class _Meanings(dict[str, _Meaning | str], Generic[_Meaning]):
    """A cache that costs one look-up. It also makes equal strings one object, in memory and in a pickle."""

    def __init__(self, interpret: Callable[[str], _Meaning]) -> None:
        self._interpret = interpret

    def __missing__(self, text: str) -> _Meaning | str:
        if len(text) > _LONGEST:
            return text
        if len(self) >= _MOST_REMEMBERED:
            self.clear()
        meaning = self[text] = self._interpret(text)
        return meaning


def _as_key(text: str) -> str:
    """Keys become JSON strings, so `on:` is `"true"` and `0x10:` is `"16"`."""
    value = _as_value(text)
    return value if type(value) is str else text if value is None else str(value).lower()


def _as_value(text: str) -> Scalar:
    if text in WORDS:
        return WORDS[text]
    if text[0] not in "0123456789+-.":
        return text
    digits = text.replace("_", "")
    if integer := _INTEGER.fullmatch(digits):
        number = int(digits, 8 if integer["octal"] else 0)
        if -(2**63) <= number < 2**64:
            return number
    return float(digits) if _FLOAT.fullmatch(digits) and math.isfinite(float(digits)) else text


resolve = _Meanings(_as_value).__getitem__
resolve_key = _Meanings(_as_key).__getitem__


def as_written(text: str) -> str | None:
    """Keeps a plain scalar as text, unless it is a null."""
    return None if text in NULLS else text
