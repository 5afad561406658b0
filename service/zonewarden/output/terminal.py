"""Colour, and how much room text takes on a terminal."""

from unicodedata import category, east_asian_width

_CODES = {"error": "1;31", "warning": "1;33", "info": "1;36", "good": "1;32", "frame": "1;34", "bold": "1", "dim": "2"}
_TAKES_NO_ROOM = ("Mn", "Me", "Cf")


def paint(text: str, style: str, colour: bool) -> str:
    return f"\x1b[{_CODES[style]}m{text}\x1b[0m" if colour and text else text


def width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(2 if east_asian_width(char) in "WF" else 1 for char in text if category(char) not in _TAKES_NO_ROOM)
