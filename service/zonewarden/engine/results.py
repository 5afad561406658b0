"""What the engine says of one tree, and of the step to it from the tree before."""

from bisect import bisect_left, insort
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping
from itertools import zip_longest
from operator import attrgetter, itemgetter
from typing import Generic, NamedTuple, TypeVar

from zonewarden.config.policy import Policy
from zonewarden.core.coverage import Coverage, Gap
from zonewarden.core.finding import (
    EVERY,
    Finding,
    Location,
    Resource,
    Severity,
    file_key,
    fingerprint,
    general_subject,
    object_key,
)
from zonewarden.core.foreign import mount_point, split_path
from zonewarden.core.text import printable
from zonewarden.model.index import OWN_INPUT
from zonewarden.placement.records import PlacementRecord
from zonewarden.render.units import Unit, UnitKind
from zonewarden.rules.registry import all_rules
from zonewarden.rules.rule import Diagnostic
from zonewarden.rules.watched import WatchedField

# The subject of the unknown checks of an object that is a fragment because its unit could not be rendered.
UNRENDERED = "(unrendered)"


class Unknowns(NamedTuple):
    """Where the absence of a finding proves nothing."""

    # Files, deploy units and other repositories of which nothing, or not everything, could be read or rendered.
    unread: frozenset[str] = frozenset()
    partly_read: frozenset[str] = frozenset()
    # Object key, rule and subject of each check whose outcome is unknown; the last two may be EVERY.
    checks: frozenset[tuple[str, str, str]] = frozenset()
    # By object key, the ids of the inputs that its checks read and that have no value.
    inputs: Mapping[str, frozenset[str]] = {}

    def cover(self, finding: Finding, exists: bool) -> bool:
        """Says whether an earlier finding that is not reported now may still hold. `exists`: its object was read."""
        if finding.resource is None or finding.is_about_a_file:
            return finding.unit in self.unread or (finding.resource is not None and finding.unit in self.partly_read)
        key, rule = finding.object_key, finding.rule
        if not exists and (source := split_path(finding.resource.path)[0]) and mount_point(source, "") in self.unread:
            return True
        if (key, EVERY, EVERY) in self.checks or any((key, rule, part) in self.checks for part in _scopes(finding)):
            return True
        is_in_text = rule in all_rules() and all_rules()[rule].reads_only_its_object
        if (key, EVERY, UNRENDERED) in self.checks and not (is_in_text and UNRENDERED in finding.despite):
            return True
        lost = self.inputs.get(key, frozenset()).difference(finding.despite)
        if any(not is_in_text or id.startswith(OWN_INPUT) for id in lost):
            return True
        own = {finding.unit, finding.resource.path, *finding.roots, *finding.declared_in}
        inputs = finding.inputs - own if exists else finding.inputs
        return bool(inputs & self.unread or inputs & self.partly_read or {*finding.roots} & self.unread)


def _scopes(finding: Finding) -> set[str]:
    """An unknown check covers its own subject and the fields below it."""
    subjects = {finding.subject, general_subject(finding.subject)}
    return {EVERY, *subjects, *(text[:at] for text in subjects for at, mark in enumerate(text) if mark in ".[")}


class Evaluation(NamedTuple):
    """The first three fields describe the whole tree. The rest is the change from the evaluator's previous tree."""

    # They are sorted, never waived, and lack the two-revision rules. The tuple is reused until one of them changes.
    findings: tuple[Finding, ...]
    unknowns: Unknowns
    coverage: Coverage
    # Object keys and file keys.
    appeared: frozenset[str]
    vanished: frozenset[str]
    # By `WatchedField.key`, the field before and after.
    fields: Mapping[str, tuple[WatchedField | None, WatchedField | None]]
    # By `PlacementRecord.key`; None where it is gone.
    placements: Mapping[str, PlacementRecord | None]


_MOST_RELATED = 24
_LONGEST_TEXT = 1000


class RawFinding(NamedTuple):
    finding: Finding
    # The line that defines its object, which is the same in every root that inherits the object.
    origin: int = 0


class CheckResult(NamedTuple):
    findings: tuple[RawFinding, ...] = ()
    unknown_checks: tuple[tuple[str, str, str], ...] = ()
    gaps: tuple[Gap, ...] = ()
    placements: tuple[PlacementRecord, ...] = ()
    watched: tuple[WatchedField, ...] = ()
    # The object key, with the ids of the inputs that have no value.
    unknown_inputs: tuple[tuple[str, frozenset[str]], ...] = ()


NOTHING = CheckResult()


def reported_severity(
    policy: Policy, rule: str, found: Severity, unit: Unit, source: str | None = None, may_lower: bool = False
) -> Severity | None:
    """None where the rule is not to be reported."""
    return policy.severity(rule, found, source, may_lower) if policy.reports(rule, unit.path) else None


def make_finding(
    rule: str, severity: Severity, report: Diagnostic, resource: Resource | None, cluster: str | None, unit: Unit
) -> Finding:
    places = _distinct(report.locations) or [Location(resource.path if resource else unit.path, 1)]
    key = object_key(cluster, unit.name, resource) if resource else file_key(unit.name)
    subject = one_line(report.subject)
    return Finding(
        rule=rule,
        severity=severity,
        message=one_line(report.message),
        fix="\n".join(map(printable, report.fix[:_LONGEST_TEXT].split("\n"))),
        primary=places[0],
        related=tuple(places[1 : _MOST_RELATED + 1]),
        resource=resource,
        cluster=cluster,
        unit=unit.name,
        subject=subject,
        fingerprint=fingerprint(rule, key, subject),
        roots=() if unit.kind is UnitKind.FILE else (unit.name,),
        declared_in=unit.declaring_files,
        members=tuple(sorted(member.identity for member in report.members)),
    )


def one_line(text: str) -> str:
    return printable(text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}…")


def _distinct(places: Iterable[Location]) -> list[Location]:
    first: dict[tuple[str, int, int], Location] = {}
    for place in places:
        if place.line:
            first.setdefault(place[:3], place._replace(message=place.message[:_LONGEST_TEXT]))
    return list(first.values())


def merge_findings(raw_findings: Iterable[RawFinding]) -> tuple[Finding, ...]:
    findings = sorted(_once_across_roots(raw_findings), key=_whole_order)
    seen: Counter[str] = Counter()
    for position, finding in enumerate(findings):
        seen[finding.fingerprint] += 1
        if (ordinal := seen[finding.fingerprint]) > 1:
            subject = f"{finding.subject}#{ordinal}"
            unique = fingerprint(finding.rule, finding.fingerprint, subject)
            findings[position] = finding._replace(subject=subject, fingerprint=unique)
    return tuple(sorted(findings, key=lambda finding: finding.order))


def _once_across_roots(raw_findings: Iterable[RawFinding]) -> Iterator[Finding]:
    faults: dict[Hashable, dict[str, dict[str, Finding]]] = defaultdict(lambda: defaultdict(dict))
    for finding, origin in raw_findings:
        resource = finding.resource
        source = (resource.kind, resource.path, origin) if resource and finding.roots else finding.fingerprint
        fault = (finding.rule, finding.cluster, finding.severity, finding.primary[:3], finding.subject, source)
        in_unit = faults[fault][finding.unit]
        # Several terms or templates of one object can lead to the same line.
        in_unit[finding.fingerprint] = min(in_unit.get(finding.fingerprint, finding), finding, key=_whole_order)
    for units in faults.values():
        # One template line can make several objects; the n-th of each root are the same.
        columns = (sorted(units[name].values(), key=lambda f: f.object_key) for name in sorted(units))
        for alike in zip_longest(*columns):
            first, *others = filter(None, alike)
            roots = (*first.roots, *(other.unit for other in others))
            declared_in = tuple(sorted({path for finding in (first, *others) for path in finding.declared_in}))
            yield first._replace(roots=roots, declared_in=declared_in) if others else first


def _whole_order(finding: Finding) -> tuple[object, ...]:
    return finding.order, finding.message, finding.related, finding.despite


T = TypeVar("T", bound=Hashable)
R = TypeVar("R", PlacementRecord, WatchedField)


class Multiset(Generic[T]):
    """A set whose items can be added more than once."""

    def __init__(self) -> None:
        self.counts: dict[T, int] = {}
        self._was_there: dict[T, bool] = {}

    def change(self, items: Iterable[T], by: int) -> None:
        for item in items:
            count = self.counts.pop(item, 0)
            self._was_there.setdefault(item, count > 0)
            if count + by:
                self.counts[item] = count + by

    def step(self) -> tuple[list[T], list[T]]:
        """What came and what went since the last step."""
        touched, self._was_there = self._was_there, {}
        came = [item for item, was_there in touched.items() if not was_there and item in self.counts]
        return came, [item for item, was_there in touched.items() if was_there and item not in self.counts]


class RecordsByKey(Generic[R]):
    """Records by their key. Of an object that one file defines twice, the last counts, as it does for kubectl."""

    def __init__(self) -> None:
        self.current: dict[str, R] = {}
        self._all: dict[str, list[R]] = {}
        self._touched: set[str] = set()

    def change(self, records: Iterable[R], by: int) -> None:
        for record in records:
            key = record.key
            self._touched.add(key)
            alike = self._all.setdefault(key, [])
            (alike.append if by > 0 else alike.remove)(record)

    def step(self) -> dict[str, tuple[R | None, R | None]]:
        """Before and after, for each key whose record differs since the last step."""
        steps: dict[str, tuple[R | None, R | None]] = {}
        for key in self._touched:
            before, alike = self.current.pop(key, None), self._all[key]
            after = max(alike, key=_position) if len(alike) > 1 else alike[0] if alike else None
            if after is None:
                del self._all[key]
            else:
                self.current[key] = after
            if before != after:
                steps[key] = before, after
        self._touched = set()
        return steps


def _position(record: PlacementRecord | WatchedField) -> tuple[int, str]:
    return record.line if isinstance(record, PlacementRecord) else record.location.line, repr(record)


class ResultSet:
    def __init__(self) -> None:
        self._outcomes: dict[Hashable, CheckResult] = {}
        self._drafts: Multiset[RawFinding] = Multiset()
        # By `_group`, these hold the raw findings and what they merge into.
        self._groups: dict[Hashable, dict[RawFinding, None]] = defaultdict(dict)
        self._merged: dict[Hashable, tuple[Finding, ...]] = {}
        self._findings: tuple[Finding, ...] = ()
        self.unknown_checks: Multiset[tuple[str, str, str]] = Multiset()
        self.unknown_inputs: Multiset[tuple[str, frozenset[str]]] = Multiset()
        self.gaps: Multiset[Gap] = Multiset()
        self.placements: RecordsByKey[PlacementRecord] = RecordsByKey()
        self.watched: RecordsByKey[WatchedField] = RecordsByKey()

    def set(self, owner: Hashable, outcome: CheckResult = NOTHING) -> None:
        if outcome == self._outcomes.get(owner, NOTHING):
            return
        for side, by in ((self._outcomes.pop(owner, NOTHING), -1), (outcome, 1)):
            if side is not NOTHING:
                self._drafts.change(side.findings, by)
                self.unknown_checks.change(side.unknown_checks, by)
                self.unknown_inputs.change(side.unknown_inputs, by)
                self.gaps.change(side.gaps, by)
                self.placements.change(side.placements, by)
                self.watched.change(side.watched, by)
        if any(outcome):
            self._outcomes[owner] = outcome

    def inputs_by_object(self) -> dict[str, frozenset[str]]:
        """The value of `Unknowns.inputs`."""
        inputs: dict[str, frozenset[str]] = {}
        for key, ids in sorted(self.unknown_inputs.counts, key=itemgetter(0)):
            inputs[key] = inputs[key] | ids if key in inputs else ids
        return inputs

    def findings(self) -> tuple[Finding, ...]:
        """The same tuple as long as nothing in it changes."""
        came, went = self._drafts.step()
        for raw in went:
            del self._groups[_group(raw)][raw]
        for raw in came:
            self._groups[_group(raw)][raw] = None
        old, new = list[Finding](), list[Finding]()
        for group in dict.fromkeys(map(_group, (*came, *went))):
            before, after = self._merged.pop(group, ()), merge_findings(self._groups[group])
            if after:
                self._merged[group] = after
            else:
                del self._groups[group]
            if before != after:
                old += before
                new += after
        if old or new:
            findings, order = list(self._findings), attrgetter("order")
            for finding in old:
                del findings[bisect_left(findings, finding.order, key=order)]
            for finding in sorted(new, key=order):
                insort(findings, finding, key=order)
            self._findings = tuple(findings)
        return self._findings


def _group(raw: RawFinding) -> Hashable:
    """Findings merge, or share a fingerprint, only within a group. Those of a plain file meet no other unit's."""
    finding = raw.finding
    return (
        finding.rule,
        finding.cluster,
        (finding.resource and finding.resource.kind,) if finding.roots else finding.unit,
    )
