"""Runs one scan, and with `--since` keeps only what is new."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import UTC, date, datetime
from pathlib import Path

from zonewarden.catalog.tables import age_warning
from zonewarden.charts.cache import fetch_chart
from zonewarden.config.central import CentralPolicy
from zonewarden.config.policy import Policy
from zonewarden.config.waivers import Waiver, apply_waivers
from zonewarden.core.coverage import Gap
from zonewarden.core.errors import ConfigError
from zonewarden.core.finding import Finding, Reason
from zonewarden.core.text import quoted
from zonewarden.core.tree import Tree, UnreadableFileError
from zonewarden.engine.configuration import policy_for, read_central
from zonewarden.engine.delta import snapshot
from zonewarden.engine.diff import Comparison, ComparisonState, OpenViolations, compare, new_gaps
from zonewarden.engine.evaluator import Evaluator
from zonewarden.engine.exports import Others
from zonewarden.engine.handover import RepoFinding, handovers, waivers_in_force
from zonewarden.engine.results import Evaluation
from zonewarden.git.addresses import default_name, is_url, is_valid_url
from zonewarden.git.local import is_repository_root
from zonewarden.git.tree import GitTree
from zonewarden.output.result import ScanResult
from zonewarden.placement.consumption import inventory_of
from zonewarden.scanner.cache import cached_scan
from zonewarden.scanner.inputs import ScanInput, Selection, remotes_of

_MISSING_AT_BASE = (
    "its earlier contents are missing from this partial clone, so a finding that rests on it may not be new; "
    "clone without --filter"
)


def policy_reader(
    target: ScanInput,
    config: Path | None,
    central_file: Path | None,
    repo: str | None,
    notify: Callable[[str], None] = lambda _: None,
) -> Callable[[Tree], Policy]:
    """`repo` is the target's name in the central policy. It defaults to the remote's `owner/name`, or the folder's."""
    central, source = read_central(central_file) if central_file else None, target.source
    remotes = remotes_of(target)
    if central:
        names = [repo] if repo else [*map(default_name, filter(_is_git_url, remotes)), *_folder_name(source)]
        repo = next((name for name in names if _is_named(central, name)), names[0] if names else None)
        if any(entry.name != "*" for entry in central.repos) and not _is_named(central, repo):
            who = quoted(repo) if repo else "standard input"
            notify(f"no entry under `repos` in the central policy matches {who}; give the name with --repo")
    # Below a repository's root, the paths that its manifests give for it do not start at the scanned folder.
    urls = remotes if source and (is_url(source) or is_repository_root(Path(source))) else []

    def policy_of(tree: Tree) -> Policy:
        policy = policy_for(tree, config, central, repo, urls)
        return policy.for_part() if target.has_selected_files else policy

    return policy_of


def run_scan(
    target: ScanInput,
    evaluator: Evaluator,
    config: Path | None = None,
    central_file: Path | None = None,
    repo: str | None = None,
    notify: Callable[[str], None] = lambda _: None,
    others: Sequence[str] = (),
    whole_view: bool = False,
    use_cache: bool = False,
) -> ScanResult:
    """`others` are the values of `--with`. `whole_view` adds the inventory and the others' own results.

    It leaves `evaluator` having evaluated the target, with the others in view, unless `use_cache` finds the result.
    """
    policy_of = policy_reader(target, config, central_file, repo, notify)
    policy = policy_of(target.tree)
    for note in filter(None, (*policy.overruled, age_warning(_today()))):
        notify(note)
    own, base = _RepoScan(evaluator, target.tree, policy), None
    if target.base is not None:
        tree = Selection(target.base, target.tree.entries) if target.has_selected_files else target.base
        try:
            base = tree, policy_of(target.base)
        except ConfigError:
            # The change that repairs a configuration must be able to pass.
            base = tree, policy

    def alone() -> ScanResult:
        if base:
            own.evaluate_base(*base, None)
        return _with_partial_clone(own.result(None, whole_view), target)

    if use_cache and not others and not whole_view:
        revisions = [(target.tree, policy), *([base] if base else [])]
        return cached_scan(revisions, _today(), alone, lambda: own.base_interrupted or evaluator.interrupted)
    if not others:
        return alone()

    from zonewarden.scanner.together import open_others

    with open_others(target, repo, others) as together:
        rest = {
            name: _RepoScan(
                Evaluator(fetch_chart=fetch_chart, is_compared=base is not None),
                it.tree,
                policy_reader(it, None, central_file, name)(it.tree),
            )
            for name, it in together.inputs.items()
        }
        members = {name: (scan.evaluator, scan.tree, scan.policy) for name, scan in rest.items()}
        if base:
            views = together.join(members | {together.name: (evaluator, *base)})
            own.evaluate_base(*base, views[together.name])
            for name, scan in rest.items():
                scan.evaluate_base(scan.tree, scan.policy, views[name])
        views = together.join(members | {together.name: (evaluator, target.tree, policy)})
        result = _with_partial_clone(own.result(views[together.name], whole_view), target)
        results = {name: scan.result(views[name], whole_view) for name, scan in rest.items()}
    new = _without_handed_over(
        {name: each.findings for name, each in (results | {together.name: result}).items()},
        {name: scan.closed for name, scan in (rest | {together.name: own}).items()},
    )
    elsewhere = [together.seen_from_target(name, finding) for name in results for finding in new[name]]
    caused = [f for f in elsewhere if base or any(place.repo is None for place in (f.primary, *f.related))]
    broken = [g._replace(path=f"{name}:{g.path}") for name, theirs in results.items() for g in theirs.new_gaps or ()]
    result = _with_new_gaps(result, broken)
    return result._replace(findings=(*new[together.name], *caused), others=results if whole_view else {})


class _RepoScan:
    """Scans one repository, and compares it with its base if that has been evaluated."""

    def __init__(self, evaluator: Evaluator, tree: Tree, policy: Policy) -> None:
        self.evaluator, self.tree, self.policy = evaluator, tree, policy
        self._base: tuple[Tree, Sequence[Waiver], Evaluation, Comparison] | None = None
        self.base_interrupted = False
        # The base had these findings, each marked as waived or not.
        self.closed: list[Finding] = []

    def evaluate_base(self, tree: Tree, policy: Policy, others: Others | None) -> None:
        evaluation = self.evaluator.evaluate(tree, policy, None, others)
        first = compare({}, ComparisonState(), snapshot(self.evaluator, evaluation))
        self._base = tree, waivers_in_force(policy, others), evaluation, first
        self.base_interrupted = self.evaluator.interrupted

    def result(self, others: Others | None, whole_view: bool) -> ScanResult:
        evaluator, waivers = self.evaluator, waivers_in_force(self.policy, others)
        evaluation, gaps = evaluator.evaluate(self.tree, self.policy, None, others), None
        if self._base is None:
            findings = apply_waivers(evaluation.findings, waivers, _today())
        else:
            tree, base_waivers, earlier, first = self._base
            before = first.applied_to({})
            comparison = compare(before, first.memory, snapshot(evaluator, evaluation))
            findings = sorted(_new_findings(before, comparison, base_waivers, waivers, _today()), key=lambda f: f.order)
            gone = (before[key].finding for key, reason in comparison.closed.items() if reason is not Reason.FIXED)
            self.closed = apply_waivers(gone, base_waivers, _today())
            unchecked = _gaps_over_changes(evaluation, tree, self.tree)
            gaps = tuple(sorted({*new_gaps(earlier.coverage.gaps, evaluation.coverage.gaps), *unchecked}))
        ordered = sorted(evaluator.placements().items(), key=lambda item: (item[1].path, item[1].line, item[0]))
        placements = tuple(record for _, record in ordered)
        result = ScanResult(tuple(findings), placements, evaluation.coverage, *evaluator.clusters(), gaps)
        return result._replace(inventory=inventory_of(evaluator.contexts())) if whole_view else result


def _today() -> date:
    return datetime.now(UTC).date()


def _with_partial_clone(result: ScanResult, target: ScanInput) -> ScanResult:
    missing = target.base.missing if isinstance(target.base, GitTree) else ()
    return _with_new_gaps(result, [Gap(path, 1, _MISSING_AT_BASE) for path in missing])


def _with_new_gaps(result: ScanResult, added: Sequence[Gap]) -> ScanResult:
    if not added:
        return result
    coverage = result.coverage._replace(gaps=tuple(sorted([*result.coverage.gaps, *added])))
    return result._replace(coverage=coverage, new_gaps=tuple(sorted([*(result.new_gaps or ()), *added])))


def _new_findings(
    before: OpenViolations,
    comparison: Comparison,
    base_waivers: Sequence[Waiver],
    waivers: Sequence[Waiver],
    today: date,
) -> Iterator[Finding]:
    """Yields what the comparison opened, and what has become more severe or has lost its waiver."""
    yield from apply_waivers((finding for finding, _ in comparison.opened), waivers, today)
    lasting = [(key, comparison.changed.get(key, old)) for key, old in before.items() if key not in comparison.closed]
    pairs = [(key, now.finding) for key, now in lasting if now.verification is before[key].verification]
    pairs += [(key, finding) for finding, key in comparison.split]
    earlier = apply_waivers((before[key].finding for key, _ in pairs), base_waivers, today)
    current = apply_waivers((finding for _, finding in pairs), waivers, today)
    yield from (new for old, new in zip(earlier, current, strict=True) if _is_worse(old, new))


def _is_worse(old: Finding, new: Finding) -> bool:
    return not new.waived and (old.waived or new.severity.rank > old.severity.rank)


def _without_handed_over(
    opened: Mapping[str, Sequence[Finding]], closed: Mapping[str, Sequence[Finding]]
) -> dict[str, list[Finding]]:
    known = {new for old, new in handovers(closed, opened) if not _is_worse(old.finding, new.finding)}
    return {repo: [new for new in found if RepoFinding(repo, new) not in known] for repo, found in opened.items()}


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


def _is_git_url(remote: str) -> bool:
    return is_url(remote) and is_valid_url(remote)


def _folder_name(source: str | None) -> list[str]:
    return [default_name(source)] if source else []


def _is_named(central: CentralPolicy, repo: str | None) -> bool:
    return any(entry.name != "*" for entry in central.entries_for(repo))
