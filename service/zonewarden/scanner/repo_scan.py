"""Scans one repository, and with a base says what is new in it."""

from collections.abc import Iterator, Mapping
from datetime import UTC, date, datetime
from typing import NamedTuple

from zonewarden.config.policy import Policy
from zonewarden.config.waivers import apply_waivers
from zonewarden.core.coverage import Gap
from zonewarden.core.finding import Finding
from zonewarden.core.tree import Tree, UnreadableFileError
from zonewarden.engine.delta import snapshot
from zonewarden.engine.diff import Comparison, ComparisonState, OpenViolation, OpenViolations, compare, new_gaps
from zonewarden.engine.evaluator import Evaluator
from zonewarden.engine.exports import Others, repo_part
from zonewarden.engine.handover import RepoFinding, handovers, may_be_handed_over, with_inherited_rules
from zonewarden.engine.results import UNRENDERED, Evaluation
from zonewarden.output.result import ScanResult
from zonewarden.placement.consumption import inventory_of


class _Base(NamedTuple):
    tree: Tree
    policy: Policy
    evaluation: Evaluation
    comparison: Comparison
    deployers: Mapping[str, str]
    # These are the keys of the objects that were judged in full.
    objects: frozenset[str]


class RepoScan:
    """Scans one repository, and compares it with its base if that has been evaluated."""

    def __init__(self, evaluator: Evaluator, tree: Tree, policy: Policy) -> None:
        self.evaluator, self.tree, self.policy = evaluator, tree, policy
        self._base: _Base | None = None
        self.base_interrupted = False
        # The base had these, each marked as waived there or not.
        self.closed: list[Finding] = []
        self.staying: list[OpenViolation] = []
        self.is_deployed_differently = False

    def evaluate_base(self, tree: Tree, policy: Policy, others: Others | None) -> None:
        policy = with_inherited_rules(policy, others)
        evaluation = self.evaluator.evaluate(tree, policy, None, others)
        whole = snapshot(self.evaluator, evaluation)
        objects = whole.appeared - {key for key, _, subject in evaluation.unknowns.checks if subject == UNRENDERED}
        first = compare({}, ComparisonState(), whole)
        self._base = _Base(tree, policy, evaluation, first, _deployers(others), objects)
        self.base_interrupted = self.evaluator.interrupted

    def result(self, others: Others | None, whole_view: bool) -> ScanResult:
        evaluator, policy, base = self.evaluator, with_inherited_rules(self.policy, others), self._base
        evaluation, gaps = evaluator.evaluate(self.tree, policy, None, others), None
        if base is None:
            findings = apply_waivers(evaluation.findings, policy.waivers, utc_today())
        else:
            before = base.comparison.applied_to({})
            comparison = compare(before, base.comparison.memory, snapshot(evaluator, evaluation))
            findings = sorted(
                _new_findings(before, comparison, base.policy, policy, utc_today()), key=lambda f: f.order
            )
            if others:
                self._note_fates(before, comparison, base.policy)
                self.is_deployed_differently = base.deployers != _deployers(others)
            unchecked = _gaps_over_changes(evaluation, base.tree, self.tree)
            gaps = tuple(sorted({*new_gaps(base.evaluation.coverage.gaps, evaluation.coverage.gaps), *unchecked}))
        ordered = sorted(evaluator.placements().items(), key=lambda item: (item[1].path, item[1].line, item[0]))
        placements = tuple(record for _, record in ordered)
        result = ScanResult(tuple(findings), placements, evaluation.coverage, *evaluator.clusters(), gaps)
        return result._replace(inventory=inventory_of(evaluator.contexts())) if whole_view else result

    def had_object_of(self, finding: Finding) -> bool:
        return self._base is not None and finding.object_key in self._base.objects

    def _note_fates(self, before: OpenViolations, comparison: Comparison, policy: Policy) -> None:
        marked = apply_waivers((finding for finding, _ in before.values()), policy.waivers, utc_today())
        for key, finding in zip(before, marked, strict=True):
            if key not in comparison.closed:
                self.staying.append(comparison.changed.get(key, before[key])._replace(finding=finding))
            elif may_be_handed_over(finding, comparison.closed[key]):
                self.closed.append(finding)


def without_handed_over(results: Mapping[str, ScanResult], scans: Mapping[str, RepoScan]) -> dict[str, list[Finding]]:
    pairs = handovers(
        closed={name: scan.closed for name, scan in scans.items()},
        staying={name: scan.staying for name, scan in scans.items()},
        opened={name: result.findings for name, result in results.items()},
        sources={name for name, scan in scans.items() if scan.is_deployed_differently},
    )
    # An object that was deployed without the fault gains it, however old it is in the object's own repository.
    arrived = ((old, new) for old, new in pairs if not scans[new.repo].had_object_of(new.finding))
    known = {new for old, new in arrived if not _is_worse(old.finding, new.finding)}
    return {name: [f for f in each.findings if RepoFinding(name, f) not in known] for name, each in results.items()}


def utc_today() -> date:
    return datetime.now(UTC).date()


def _deployers(others: Others | None) -> Mapping[str, str]:
    return others.exports.under(repo_part(others.repo)) if others else {}


def _new_findings(
    before: OpenViolations, comparison: Comparison, base_policy: Policy, policy: Policy, today: date
) -> Iterator[Finding]:
    """Yields what the comparison opened, and what has become more severe or has lost its waiver."""
    yield from apply_waivers((finding for finding, _ in comparison.opened), policy.waivers, today)
    lasting = [(key, comparison.changed.get(key, old)) for key, old in before.items() if key not in comparison.closed]
    pairs = [(key, now.finding) for key, now in lasting if now.verification is before[key].verification]
    pairs += [(key, finding) for finding, key in comparison.split]
    earlier = apply_waivers((before[key].finding for key, _ in pairs), base_policy.waivers, today)
    current = apply_waivers((finding for _, finding in pairs), policy.waivers, today)
    yield from (new for old, new in zip(earlier, current, strict=True) if _is_worse(old, new))


def _is_worse(old: Finding, new: Finding) -> bool:
    return not new.waived and (old.waived or new.severity.rank > old.severity.rank)


def _gaps_over_changes(evaluation: Evaluation, base: Tree, tree: Tree) -> Iterator[Gap]:
    """Yields the old gaps of charts that were not rendered, as without Helm, if the change touches the chart."""
    for gap in evaluation.coverage.gaps:
        folder = gap.path.removesuffix("Chart.yaml")
        if folder != gap.path and gap.path in evaluation.unknowns.unread | evaluation.unknowns.partly_read:
            paths = (path for path in base.entries.keys() | tree.entries.keys() if path.startswith(folder))
            if any(_contents(base, path) != _contents(tree, path) for path in paths):
                yield gap


def _contents(tree: Tree, path: str) -> bytes | None:
    try:
        return tree.read(path).replace(b"\r\n", b"\n") if path in tree.entries else None
    except UnreadableFileError:
        return None
