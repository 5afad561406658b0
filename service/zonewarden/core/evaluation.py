"""What the engine says of one tree, and of the step to it from the tree before."""

from collections.abc import Mapping
from typing import NamedTuple, Self

from zonewarden.core.coverage import Coverage
from zonewarden.core.finding import Finding, Json, Location, Resource, Severity, object_key
from zonewarden.core.placements import PlacementRecord

EVERY = "*"


class Doubts(NamedTuple):
    """Where the absence of a finding proves nothing."""

    # Files and deploy units of which nothing, or not everything, could be read or rendered.
    unread: frozenset[str] = frozenset()
    partly_read: frozenset[str] = frozenset()
    # Object key, rule and subject of each check whose outcome is unknown; the last two may be EVERY.
    checks: frozenset[tuple[str, str, str]] = frozenset()

    def cover(self, finding: Finding, exists: bool) -> bool:
        """Whether an earlier finding, not reported now, may still hold. `exists`: its object was read."""
        if finding.resource is None or finding.is_about_a_file:
            return finding.unit in self.unread or (finding.resource is not None and finding.unit in self.partly_read)
        key, rule = finding.object_key, finding.rule
        if self.checks & {(key, EVERY, EVERY), (key, rule, EVERY), (key, rule, finding.subject)}:
            return True
        own = {finding.unit, finding.resource.path, *finding.roots}
        others = {place.path for place in (finding.primary, *finding.related)} - own
        inputs = others if exists else others | own
        return bool(inputs & self.unread or inputs & self.partly_read or {*finding.roots} & self.unread)

    def to_json(self) -> Json:
        return {name: sorted(values) for name, values in self._asdict().items()}

    @classmethod
    def from_json(cls, data: Json) -> Self:
        checks = frozenset((key, rule, subject) for key, rule, subject in data["checks"])
        return cls(frozenset(data["unread"]), frozenset(data["partly_read"]), checks)


class WatchedField(NamedTuple):
    """The value, in one revision, of a field that a two-revision rule compares."""

    rule: str
    severity: Severity
    resource: Resource
    cluster: str | None
    unit: str
    field: str
    # Canonical JSON, "null" where the field is absent; None where it is unknown.
    value: str | None
    location: Location

    @property
    def object_key(self) -> str:
        return object_key(self.cluster, self.unit, self.resource)

    @property
    def key(self) -> str:
        return f"{self.object_key}|{self.rule}|{self.field}"

    def to_json(self) -> Json:
        nested = {"resource": self.resource.to_json(), "location": self.location.to_json()}
        return self._asdict() | nested | {"severity": self.severity.value}

    @classmethod
    def from_json(cls, data: Json) -> Self:
        nested: Json = {"resource": Resource(**data["resource"]), "location": Location.from_json(data["location"])}
        return cls(**data | nested)._replace(severity=Severity(data["severity"]))


class FieldStep(NamedTuple):
    """A watched field that differs in any way from the tree before; a moved object's sides have different keys."""

    before: WatchedField | None
    after: WatchedField | None


class Evaluation(NamedTuple):
    """`findings`, `doubts` and `coverage` are whole. The rest is the step from the evaluator's previous tree."""

    # Sorted, never waived, without the two-revision rules. The very same tuple while nothing in it changes.
    findings: tuple[Finding, ...]
    doubts: Doubts
    coverage: Coverage
    # Object keys and file keys.
    appeared: frozenset[str]
    vanished: frozenset[str]
    fields: tuple[FieldStep, ...]
    # By `PlacementRecord.key`; None where it is gone.
    placements: Mapping[str, PlacementRecord | None]
