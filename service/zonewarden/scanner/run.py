"""Runs one scan, alone or together with other repositories."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

from zonewarden.catalog.tables import age_warning
from zonewarden.charts.cache import fetch_chart
from zonewarden.config.central import CentralPolicy
from zonewarden.config.policy import Policy
from zonewarden.core.coverage import Gap
from zonewarden.core.errors import ConfigError
from zonewarden.core.text import counted, printable, quoted
from zonewarden.core.tree import Tree
from zonewarden.engine.configuration import policy_for, read_central
from zonewarden.engine.evaluator import Evaluator
from zonewarden.engine.imports import IGNORED
from zonewarden.git.addresses import default_name, is_url, is_valid_url
from zonewarden.git.local import is_repository_root
from zonewarden.git.tree import GitTree
from zonewarden.output.result import ScanResult
from zonewarden.scanner.cache import cached_scan
from zonewarden.scanner.inputs import ScanInput, Selection, remotes_of
from zonewarden.scanner.repo_scan import RepoScan, utc_today, without_handed_over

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
    for note in filter(None, (*policy.overruled, age_warning(utc_today()))):
        notify(note)
    own, base = RepoScan(evaluator, target.tree, policy), None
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
        return cached_scan(revisions, utc_today(), alone, lambda: own.base_interrupted or evaluator.interrupted)
    if not others:
        return alone()

    from zonewarden.scanner.together import open_others

    central = read_central(central_file) if central_file else None
    with open_others(target, repo, others, partial(_name_among_others, central)) as together:
        scans = {
            name: RepoScan(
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
    new = without_handed_over(results, scans)
    result = _with_partial_clone(results.pop(together.name), target)
    elsewhere = [together.seen_from_target(name, finding) for name in results for finding in new[name]]
    caused = [f for f in elsewhere if base or any(place.repo is None for place in (f.primary, *f.related))]
    broken = [g._replace(path=f"{name}:{g.path}") for name, theirs in results.items() for g in theirs.new_gaps or ()]
    result = _with_new_gaps(result, broken)
    return result._replace(findings=(*new[together.name], *caused), others=results if whole_view else {})


def _policy_of_other(name: str, given: ScanInput, central_file: Path | None) -> Policy:
    policy_of = policy_reader(given, None, central_file, name)
    try:
        return policy_of(given.tree)
    except ConfigError as error:
        raise ConfigError(f"{name}:{error}") from None


def _unseen_elsewhere(results: Mapping[str, ScanResult], own: str) -> Iterator[str]:
    """Says what may hide a fault between the repositories, and is no gap of the scanned one."""
    ignored = {note for each in results.values() for note in each.coverage.skipped if note.reason.startswith(IGNORED)}
    yield from (f"{repo}: {reason}" for repo, reason in sorted(ignored))
    for name, result in results.items():
        if name != own and (gaps := result.coverage.gaps):
            first = printable(gaps[0].text)
            yield f"{name} has {counted(len(gaps), 'coverage gap')}, which may hide a fault here; the first is {first}"


def _with_partial_clone(result: ScanResult, target: ScanInput) -> ScanResult:
    missing = target.base.missing if isinstance(target.base, GitTree) else ()
    return _with_new_gaps(result, [Gap(path, 1, _MISSING_AT_BASE) for path in missing])


def _with_new_gaps(result: ScanResult, added: Sequence[Gap]) -> ScanResult:
    if not added:
        return result
    coverage = result.coverage._replace(gaps=tuple(sorted([*result.coverage.gaps, *added])))
    return result._replace(coverage=coverage, new_gaps=tuple(sorted([*(result.new_gaps or ()), *added])))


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
