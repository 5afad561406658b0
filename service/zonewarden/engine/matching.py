"""Recognises a finding of one revision among those of the next, whatever has moved or been renamed."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import product, takewhile

from zonewarden.core.finding import Finding, general_subject
from zonewarden.parse.manifest import VALUES_KIND

Pair = tuple[Finding, Finding]
Key = Callable[[Finding], Hashable]
Test = Callable[[Finding, Finding], bool]

# A larger group of look-alikes is paired in order, since ranking takes time for every possible pair.
_MOST_RANKED = 100_000


def match_findings(old: Iterable[Finding], new: Iterable[Finding], has_left: Callable[[Finding], bool]) -> list[Pair]:
    """Returns the pairs that are the same fault. `has_left` says that an old finding's object key is gone.

    The one-to-one pairs come first. A finding occurs again where a fault has split, as when its workload turns out
    to run on two clusters, or where two faults have become one.
    """
    matcher = _Matcher(old, new)
    if not matcher.new and not matcher.old:
        return matcher.pairs

    def moved(before: Finding, after: Finding) -> bool:
        return has_left(before) and _may_share_cluster(before, after)

    def newly_rendered(before: Finding, after: Finding) -> bool:
        return moved(before, after) and VALUES_KIND in (_kind(before), _kind(after))

    matcher.pair(_in_object, lambda _before, _after: True)
    matcher.pair(_in_file, lambda before, after: before.cluster == after.cluster and _share_a_root(before, after))
    for key in (_by_name_in_file, _by_identity, _by_text_in_file, _by_name, _by_name_as_any_kind):
        matcher.pair(key, moved)
    matcher.pair(lambda finding: (finding.rule, finding.primary.path, finding.primary.source), newly_rendered)
    matcher.pair(_by_rule, _is_behind_service, _with_services(matcher))

    matcher.attach(_by_name_in_file, moved)
    matcher.attach(_by_text_in_file, lambda before, after: moved(before, after) and before.cluster != after.cluster)
    matcher.attach(_in_file, lambda before, after: before.cluster != after.cluster and _learnt_for_root(before, after))
    matcher.attach(_by_rule, _is_behind_service, _with_services(matcher))
    return matcher.pairs


class _Matcher:
    """`old` and `new` hold the findings that have no partner yet, by fingerprint."""

    def __init__(self, old: Iterable[Finding], new: Iterable[Finding]) -> None:
        self.old: dict[str, Finding] = {}
        self.new = {finding.fingerprint: finding for finding in sorted(new, key=lambda finding: finding.order)}
        self.pairs: list[Pair] = []
        for before in old:
            after = self.new.get(before.fingerprint)
            # Faults in the items of one list are numbered, so a fingerprint alone may have passed to a neighbour.
            if after and after.primary.source == before.primary.source:
                self.pairs.append((before, self.new.pop(before.fingerprint)))
            else:
                self.old[before.fingerprint] = before

    def pair(self, key: Key, fits: Test, rules: set[str] | None = None) -> None:
        """Pairs findings that have the same key, the most alike first."""
        for before, after in _candidates(self.old.values(), self.new.values(), key, fits, rules):
            if before.fingerprint in self.old and after.fingerprint in self.new:
                self.pairs.append((self.old.pop(before.fingerprint), self.new.pop(after.fingerprint)))

    def attach(self, key: Key, fits: Test, rules: set[str] | None = None) -> None:
        """Gives what is left over a partner that has one already."""
        paired_old, paired_new = [before for before, _ in self.pairs], [after for _, after in self.pairs]
        for before, after in _candidates(paired_old, self.new.values(), key, fits, rules):
            if self.new.pop(after.fingerprint, None):
                self.pairs.append((before, after))
        for before, after in _candidates(self.old.values(), paired_new, key, fits, rules):
            if self.old.pop(before.fingerprint, None):
                self.pairs.append((before, after))


def _candidates(
    old: Iterable[Finding], new: Iterable[Finding], key: Key, fits: Test, rules: set[str] | None
) -> list[Pair]:
    old, new = list(old), list(new)
    groups: dict[Hashable, tuple[list[Finding], list[Finding]]] = defaultdict(lambda: ([], []))
    for side, findings in enumerate((old, new) if old and new else ()):
        for finding in findings:
            if rules is None or finding.rule in rules:
                groups[key(finding)][side].append(finding)
    return [pair for befores, afters in groups.values() for pair in _ranked(befores, afters, fits)]


def _ranked(old: Sequence[Finding], new: Sequence[Finding], fits: Test) -> Iterator[Pair]:
    pairs = product(old, new) if len(old) * len(new) <= _MOST_RANKED else zip(old, new, strict=False)
    yield from sorted((pair for pair in pairs if fits(*pair)), key=_likeness, reverse=True)


def _likeness(pair: Pair) -> tuple[int, ...]:
    before, after = pair
    # A moved folder keeps the ends of its paths.
    shared_ending = sum(takewhile(bool, map(str.__eq__, before.unit.split("/")[::-1], after.unit.split("/")[::-1])))
    return (
        before.unit == after.unit,
        shared_ending,
        before.cluster == after.cluster,
        before.resource == after.resource,
        before.primary.source == after.primary.source,
        before.message == after.message,
        before.fingerprint == after.fingerprint,
    )


def _by_rule(finding: Finding) -> Hashable:
    return finding.rule, general_subject(finding.subject)


def _in_object(finding: Finding) -> Hashable:
    return _by_rule(finding), finding.object_key


def _in_file(finding: Finding) -> Hashable:
    return _by_rule(finding), finding.primary.path, _kind(finding), finding.resource and finding.resource.path


def _by_name_in_file(finding: Finding) -> Hashable:
    """This outlasts a new cluster, target or namespace."""
    resource = finding.resource
    return _by_rule(finding), (resource.kind, resource.name, resource.path) if resource else finding.primary.path


def _by_identity(finding: Finding) -> Hashable:
    """This outlasts a move to another file."""
    return _by_rule(finding), finding.resource.identity if finding.resource else finding.primary.source


def _by_name(finding: Finding) -> Hashable:
    """This outlasts a move and a new namespace together, as when plain files become a base and an overlay."""
    resource = finding.resource
    return (_by_rule(finding), resource.kind, resource.name) if resource else _by_identity(finding)


def _by_name_as_any_kind(finding: Finding) -> Hashable:
    """This outlasts a Deployment becoming a StatefulSet or a Rollout."""
    resource = finding.resource
    return (_by_rule(finding), resource.name, resource.path) if resource else _by_identity(finding)


def _by_text_in_file(finding: Finding) -> Hashable:
    """This outlasts a new name. The line that holds the old or the new name has no text to go by."""
    source = finding.primary.source
    return _in_file(finding), None if "name" in source and _is_in_own_file(finding) else source


def _is_in_own_file(finding: Finding) -> bool:
    return finding.resource is not None and finding.resource.path == finding.primary.path


def _kind(finding: Finding) -> str | None:
    return finding.resource.kind if finding.resource else None


def _may_share_cluster(before: Finding, after: Finding) -> bool:
    """An object that moves from one known cluster's folder to another's brings a new fault to that cluster."""
    return None in (before.cluster, after.cluster) or before.cluster == after.cluster or before.unit == after.unit


def _share_a_root(before: Finding, after: Finding) -> bool:
    return before.unit != after.unit and not set(before.roots).isdisjoint(after.roots)


def _learnt_for_root(before: Finding, after: Finding) -> bool:
    """One finding stands for all the roots that inherit it, until they turn out to go to different clusters."""
    return None in (before.cluster, after.cluster) and not set(before.roots).isdisjoint(after.roots)


def _with_services(matcher: _Matcher) -> set[str]:
    findings = [*matcher.old.values(), *matcher.new.values(), *(finding for pair in matcher.pairs for finding in pair)]
    return {finding.rule for finding in findings if finding.members}


def _is_behind_service(before: Finding, after: Finding) -> bool:
    """The finding about a workload becomes one about its Service when a neighbour joins it, and back again."""
    service, workload = (before, after) if before.members else (after, before)
    is_member = workload.resource is not None and workload.resource.identity in service.members
    return is_member and _may_share_cluster(before, after)
