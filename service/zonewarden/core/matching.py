"""Which finding of one revision is which of the next."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable

from zonewarden.core.finding import Finding


def pair_findings(
    old: Iterable[Finding], new: Iterable[Finding], exists: Callable[[Finding], bool]
) -> list[tuple[Finding, Finding]]:
    """Pairs that are one violation: the same fingerprint, a shared fault whose roots changed, or a moved object.

    `exists` says whether an old finding's object is still in its old deploy unit, and so did not move.
    """
    waiting_old = {finding.fingerprint: finding for finding in sorted(old, key=lambda f: f.order)}
    waiting_new = {finding.fingerprint: finding for finding in sorted(new, key=lambda f: f.order)}
    pairs = [(waiting_old.pop(key), waiting_new.pop(key)) for key in list(waiting_old) if key in waiting_new]

    def pair_by(key: Callable[[Finding], Hashable], fits: Callable[[Finding, Finding], bool]) -> None:
        candidates = defaultdict(list)
        for finding in waiting_new.values():
            candidates[key(finding)].append(finding)
        for before in list(waiting_old.values()):
            alike = candidates[key(before)]
            after = max((f for f in alike if fits(before, f)), key=lambda f: _likeness(before, f), default=None)
            if after:
                alike.remove(after)
                pairs.append((waiting_old.pop(before.fingerprint), waiting_new.pop(after.fingerprint)))

    pair_by(_shared_fault, lambda before, after: before.unit != after.unit and bool({*before.roots} & {*after.roots}))
    pair_by(_fault_anywhere, lambda before, _: not exists(before))
    # An overlay that comes, goes or breaks gives the object of the same lines another name or namespace.
    pair_by(_same_lines, lambda before, after: before.unit != after.unit and not exists(before))
    return pairs


def _shared_fault(finding: Finding) -> Hashable:
    home = finding.resource and (finding.resource.kind, finding.resource.path)
    return finding.rule, finding.cluster, finding.subject, finding.primary.path, home


def _same_lines(finding: Finding) -> Hashable:
    return _shared_fault(finding), finding.primary.line


def _fault_anywhere(finding: Finding) -> Hashable:
    who = finding.resource.identity if finding.resource else finding.primary.source
    return finding.rule, finding.cluster, finding.subject, who


def _likeness(before: Finding, after: Finding) -> int:
    """How many trailing parts their units' paths share: a moved folder keeps its files' names."""
    parts = zip(reversed(before.unit.split("/")), reversed(after.unit.split("/")), strict=False)
    return next((shared for shared, (ours, theirs) in enumerate(parts) if ours != theirs), before.unit.count("/") + 1)
