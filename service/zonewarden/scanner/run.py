"""Runs one scan, and with `--since` keeps only what is new."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import UTC, date, datetime
from functools import partial
from pathlib import Path
from typing import NamedTuple

from zonewarden.catalog.tables import age_warning
from zonewarden.charts.cache import fetch_chart
from zonewarden.config.central import CentralPolicy
from zonewarden.config.policy import Policy
from zonewarden.config.waivers import apply_waivers
from zonewarden.core.coverage import Gap
from zonewarden.core.errors import ConfigError
from zonewarden.core.finding import Finding
from zonewarden.core.text import counted, printable, quoted
from zonewarden.core.tree import Tree, UnreadableFileError
from zonewarden.engine.configuration import policy_for, read_central
from zonewarden.engine.delta import snapshot
from zonewarden.engine.diff import Comparison, ComparisonState, OpenViolation, OpenViolations, compare, new_gaps
from zonewarden.engine.evaluator import Evaluator
from zonewarden.engine.exports import Others, repo_part
from zonewarden.engine.handover import RepoFinding, handovers, may_be_handed_over, with_inherited_rules
from zonewarden.engine.imports import IGNORED
from zonewarden.engine.results import UNRENDERED, Evaluation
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
        names = [repo] if repo else [*_remote_names(target), *_folder_name(source)]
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

    central = read_central(central_file) if central_file else None
    with open_others(target, repo, others, partial(_name_among_others, central)) as together:
        scans = {
            name: _RepoScan(
                Evaluator(fetch_chart=fetch_chart, is_compared=base is not None),
                it.tree,
                _policy_of_other(name, it, central_file),
            )
            for name, it in together.inputs.items()
        } | {together.name: own}
        members = {name: (scan.evaluator, scan.tree, scan.policy) for name, scan in scans.items()}
        if base:
            earlier = members | {together.name: (evaluator, *base)}
            for name, view in together.join(earlier).items():
                scans[name].evaluate_base(*earlier[name][1:], view)
        results = {name: scans[name].result(view, whole_view) for name, view in together.join(members).items()}
    for note in _unseen_elsewhere(results, together.name):
        notify(note)
    new = _without_handed_over(results, scans)
    result = _with_partial_clone(results.pop(together.name), target)
    elsewhere = [together.seen_from_target(name, finding) for name in results for finding in new[name]]
    caused = [f for f in elsewhere if base or any(place.repo is None for place in (f.primary, *f.related))]
    broken = [g._replace(path=f"{name}:{g.path}") for name, theirs in results.items() for g in theirs.new_gaps or ()]
    result = _with_new_gaps(result, broken)
    return result._replace(findings=(*new[together.name], *caused), others=results if whole_view else {})


class _Base(NamedTuple):
    tree: Tree
    policy: Policy
    evaluation: Evaluation
    comparison: Comparison
    deployers: Mapping[str, str]
    # These are the keys of the objects that were judged in full.
    objects: frozenset[str]


class _RepoScan:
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
            findings = apply_waivers(evaluation.findings, policy.waivers, _today())
        else:
            before = base.comparison.applied_to({})
            comparison = compare(before, base.comparison.memory, snapshot(evaluator, evaluation))
            findings = sorted(_new_findings(before, comparison, base.policy, policy, _today()), key=lambda f: f.order)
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
        marked = apply_waivers((finding for finding, _ in before.values()), policy.waivers, _today())
        for key, finding in zip(before, marked, strict=True):
            if key not in comparison.closed:
                self.staying.append(comparison.changed.get(key, before[key])._replace(finding=finding))
            elif may_be_handed_over(finding, comparison.closed[key]):
                self.closed.append(finding)


def _policy_of_other(name: str, given: ScanInput, central_file: Path | None) -> Policy:
    policy_of = policy_reader(given, None, central_file, name)
    try:
        return policy_of(given.tree)
    except ConfigError as error:
        raise ConfigError(f"{name}:{error}") from None


def _deployers(others: Others | None) -> Mapping[str, str]:
    return others.exports.under(repo_part(others.repo)) if others else {}


def _unseen_elsewhere(results: Mapping[str, ScanResult], own: str) -> Iterator[str]:
    """Says what may hide a fault between the repositories, and is no gap of the scanned one."""
    ignored = {note for each in results.values() for note in each.coverage.skipped if note.reason.startswith(IGNORED)}
    yield from (f"{repo}: {reason}" for repo, reason in sorted(ignored))
    for name, result in results.items():
        if name != own and (gaps := result.coverage.gaps):
            first = printable(gaps[0].text)
            yield f"{name} has {counted(len(gaps), 'coverage gap')}, which may hide a fault here; the first is {first}"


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


def _without_handed_over(results: Mapping[str, ScanResult], scans: Mapping[str, _RepoScan]) -> dict[str, list[Finding]]:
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


def _remote_names(given: ScanInput) -> list[str]:
    return [default_name(remote) for remote in remotes_of(given) if is_url(remote) and is_valid_url(remote)]


def _name_among_others(central: CentralPolicy | None, given: ScanInput) -> str:
    """A checkout is named as `sync` would name it, unless the central policy knows it only by its remote."""
    names = [*(_folder_name(given.source) or ["stdin"]), *(_remote_names(given) if central else ())]
    return next((name for name in names if central and central.mentions(name)), names[0])


def _folder_name(source: str | None) -> list[str]:
    return [default_name(source)] if source else []


def _is_named(central: CentralPolicy, repo: str | None) -> bool:
    return any(entry.name != "*" for entry in central.entries_for(repo))
