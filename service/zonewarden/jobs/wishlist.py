"""Reads the repositories to track from a file, and the values that describe one from text."""

import re
import shlex
from collections.abc import Callable, Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

from zonewarden.core.errors import ConfigError, ZonewardenError
from zonewarden.git.addresses import is_url
from zonewarden.history.times import parse_ago, parse_time
from zonewarden.jobs.tracking import Wish
from zonewarden.manifests.decoding import decode
from zonewarden.policy.settings import Setting, read_settings

_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}
_LONGEST_INTERVAL = 366 * 86400


def parse_interval(text: str) -> int:
    found = re.fullmatch(r"([0-9]{1,9})([smhd]?)", text)
    if not found or not 0 < int(found[1]) * _SECONDS[found[2]] <= _LONGEST_INTERVAL:
        raise ZonewardenError("the interval must be like 30s, 5m or 1h, and between a second and a year")
    return int(found[1]) * _SECONDS[found[2]]


def parse_depth(text: str) -> int:
    if not re.fullmatch(r"[1-9][0-9]{0,8}", text):
        raise ZonewardenError("the depth must be a number of commits, 1 or more")
    return int(text)


def parse_since(text: str) -> datetime:
    if not (moment := parse_time(text) or parse_ago(text)):
        raise ZonewardenError("since must be a date such as 2026-01-31, an ISO 8601 time, or an age such as 90d")
    return moment


# What each key of a file, and each option of `repos add`, sets in a wish.
FIELDS: dict[str, tuple[str, Callable[[str], Any]]] = {
    "name": ("name", str),
    "branch": ("branch", str),
    "team": ("team", str),
    "interval": ("poll_seconds", parse_interval),
    "depth": ("max_commits", parse_depth),
    "since": ("since", parse_since),
}


def wish_for(source: str, given: dict[str, str]) -> Wish:
    return Wish(source, **{FIELDS[key][0]: FIELDS[key][1](text) for key, text in given.items()}).checked()


def read_wishlist(path: Path, defaults: dict[str, str]) -> list[Wish]:
    """From a YAML or JSON list, or from lines of `SOURCE [TEAM]`. Paths start at the file's folder."""
    try:
        data = path.read_bytes()
    except OSError as error:
        raise ZonewardenError(f"cannot read {path}: {error.strerror}") from error
    is_yaml = path.suffix.lower() in (".yaml", ".yml", ".json")
    wishes = []
    for origin, given in _yaml_entries(path, data) if is_yaml else _lines(path, data):
        source = given.pop("source")
        try:
            wishes.append(wish_for(source if is_url(source) else str(path.parent / source), defaults | given))
        except ZonewardenError as error:
            raise ConfigError(f"{origin}: {error}") from None
    if not wishes:
        raise ConfigError(f"{path}:1: it lists no repository")
    return wishes


def _yaml_entries(path: Path, data: bytes) -> Iterator[tuple[str, dict[str, str]]]:
    for entry in Setting(read_settings(str(path), data).node, "the file").items():
        given = entry.fields(("source", *FIELDS), required=["source"]) if entry.node.fields else {"source": entry}
        yield entry.origin, {key: setting.line() for key, setting in given.items() if setting or key == "source"}


def _lines(path: Path, data: bytes) -> Iterator[tuple[str, dict[str, str]]]:
    for number, line in enumerate(decode(data).splitlines(), start=1):
        try:
            words = shlex.split(line, comments=True)
            if words:
                yield f"{path}:{number}", dict(zip(("source", "team")[: len(words)], words, strict=True))
        except ValueError:
            raise ConfigError(f"{path}:{number}: a line must be a path or URL, and then a team if any") from None
