"""What checking one entity, or one file's text, gives."""

from collections.abc import Iterable
from typing import NamedTuple

from zonewarden.core.coverage import Gap
from zonewarden.core.evaluation import WatchedField
from zonewarden.core.finding import Finding, Location, Resource, Severity, file_key, fingerprint, object_key
from zonewarden.core.placements import PlacementRecord
from zonewarden.core.text import printable
from zonewarden.policy.policy import Policy
from zonewarden.render.units import Unit, UnitKind
from zonewarden.rules.rule import Report

_MOST_RELATED = 24
_LONGEST_TEXT = 1000


class Draft(NamedTuple):
    finding: Finding
    # The line that defines its object, which is the same in every root that inherits the object.
    origin: int = 0


class Outcome(NamedTuple):
    drafts: tuple[Draft, ...] = ()
    doubts: tuple[tuple[str, str, str], ...] = ()
    gaps: tuple[Gap, ...] = ()
    placements: tuple[PlacementRecord, ...] = ()
    watched: tuple[WatchedField, ...] = ()


NOTHING = Outcome()


def reported_severity(policy: Policy, rule: str, found: Severity, unit: Unit) -> Severity | None:
    """None where the rule is not to be reported."""
    return policy.severity(rule, found) if policy.reports(rule, unit.path) else None


def make_finding(
    rule: str, severity: Severity, report: Report, resource: Resource | None, cluster: str | None, unit: Unit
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
    )


def one_line(text: str) -> str:
    return printable(text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}…")


def _distinct(places: Iterable[Location]) -> list[Location]:
    first: dict[tuple[str, int, int], Location] = {}
    for place in places:
        if place.line:
            first.setdefault(place[:3], place)
    return list(first.values())
