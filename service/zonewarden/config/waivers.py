"""Findings that somebody has accepted, for a reason and until a day."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import date
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Annotated, NamedTuple, Self

from zonewarden.config.clusters import bare_name
from zonewarden.config.files import CONFIG_NAMES
from zonewarden.config.paths import PathPatterns
from zonewarden.core.finding import Finding, Json
from zonewarden.core.foreign import split_mount, split_path
from zonewarden.core.records import Layout


class Waiver(NamedTuple):
    """A waiver accepts one rule's findings. A field that is None matches every finding."""

    rule: str
    reason: str
    owner: str
    expires: date
    # `Kind/name`, with wildcards.
    resource: str | None = None
    path: str | None = None
    cluster: str | None = None
    # The `path:line` at which it is written.
    origin: str = ""
    inherited_from: Annotated[str | None, "The repository with whose files it has come.", Layout.OPTIONAL] = None

    @property
    def origin_file(self) -> str:
        return self.origin.rpartition(":")[0]

    @property
    def is_in_config_file(self) -> bool:
        """It is written in a file that has the name of a repository's configuration."""
        return self.origin_file in CONFIG_NAMES

    def is_active(self, day: date) -> bool:
        return day <= self.expires

    def matches(self, finding: Finding) -> bool:
        """An expired waiver matches too."""
        if finding.rule != self.rule or self.cluster not in (None, finding.cluster, bare_name(finding.cluster)):
            return False
        resource = finding.resource
        if self.resource and not (resource and fnmatchcase(str(resource).lower(), self.resource.lower())):
            return False
        if self.inherited_from and not (finding.is_inherited and _source_of(finding) == self.inherited_from):
            return False
        return self.path is None or any(map(_pattern(self.path).match, _paths_of(finding)))

    def to_json(self) -> Json:
        data = self._asdict() | {"expires": self.expires.isoformat()}
        if self.inherited_from is None:
            del data["inherited_from"]
        return data

    @classmethod
    def from_json(cls, data: Json) -> Self:
        fields: Json = {name: data[name] for name in cls._fields if name in data}
        fields["expires"] = date.fromisoformat(data["expires"])
        return cls(**fields)


class WaiverIndex:
    """Finds a finding's waivers without trying each one, by the fixed start of their resource, path or cluster."""

    def __init__(self, waivers: Iterable[Waiver]) -> None:
        self._waivers: dict[tuple[str, int, str], list[tuple[int, Waiver]]] = defaultdict(list)
        self._lengths: dict[str, set[tuple[int, int]]] = defaultdict(set)
        self.waivers = listed = tuple(waivers)
        choices = [[(waiver.rule, *pair) for pair in enumerate(_fixed_starts(waiver))] for waiver in listed]
        sharing = Counter(key for keys in choices for key in keys)
        for position, (waiver, keys) in enumerate(zip(listed, choices, strict=True)):
            key = rule, field, start = min(keys, key=lambda key: (not key[2], sharing[key]))
            self._waivers[key].append((position, waiver))
            self._lengths[rule].add((field, len(start)))

    def matching(self, finding: Finding) -> list[Waiver]:
        """Returns them in their given order, whether they are active or not."""
        values = [str(finding.resource).lower()], _paths_of(finding), [finding.cluster or ""]
        lengths = self._lengths.get(finding.rule, ())
        keys = {(finding.rule, field, value[:length]) for field, length in lengths for value in values[field]}
        found = sorted(entry for key in keys for entry in self._waivers.get(key, ()))
        return [waiver for _, waiver in found if waiver.matches(finding)]

    def covering(self, finding: Finding, day: date) -> Waiver | None:
        """Returns the longest-lasting waiver that covers the finding on that day."""
        return max((w for w in self.matching(finding) if w.is_active(day)), key=lambda w: w.expires, default=None)


def _source_of(finding: Finding) -> str | None:
    return split_path(finding.resource.path)[0] if finding.resource else None


def _paths_of(finding: Finding) -> set[str]:
    """A file that is deployed from another repository also has the path that it has there."""
    path = (finding.resource or finding.primary).path
    return {path, split_mount(path)[1]}


def _fixed_starts(waiver: Waiver) -> tuple[str, str, str]:
    resource, path = (re.split(r"/?[*?\[]", text or "")[0] for text in (waiver.resource, waiver.path))
    return resource.lower(), path, waiver.cluster or ""


def apply_waivers(findings: Iterable[Finding], waivers: Iterable[Waiver], day: date) -> list[Finding]:
    """Returns the same findings, each marked as waived on that day or not."""
    active = WaiverIndex(waiver for waiver in waivers if waiver.is_active(day))
    marked = []
    for finding in findings:
        waived = bool(active.matching(finding))
        marked.append(finding if finding.waived == waived else finding._replace(waived=waived))
    return marked


@lru_cache(maxsize=4096)
def _pattern(path: str) -> PathPatterns:
    return PathPatterns([path])
