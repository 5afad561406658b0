"""Drafts to findings: each fault once, and each with a fingerprint of its own."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator
from itertools import zip_longest

from zonewarden.core.finding import Finding, fingerprint
from zonewarden.engine.outcome import Draft


def merge_drafts(drafts: Iterable[Draft]) -> tuple[Finding, ...]:
    findings = sorted(_once_across_roots(drafts), key=_whole_order)
    seen: Counter[str] = Counter()
    for position, finding in enumerate(findings):
        seen[finding.fingerprint] += 1
        if (ordinal := seen[finding.fingerprint]) > 1:
            subject = f"{finding.subject}#{ordinal}"
            unique = fingerprint(finding.rule, finding.fingerprint, subject)
            findings[position] = finding._replace(subject=subject, fingerprint=unique)
    return tuple(sorted(findings, key=lambda finding: finding.order))


def _once_across_roots(drafts: Iterable[Draft]) -> Iterator[Finding]:
    faults: dict[Hashable, dict[str, dict[str, Finding]]] = defaultdict(lambda: defaultdict(dict))
    for finding, origin in drafts:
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
            yield first._replace(roots=(*first.roots, *(other.unit for other in others))) if others else first


def _whole_order(finding: Finding) -> tuple[object, ...]:
    return finding.order, finding.message, finding.related
