"""Moves one repository from commit to commit, and says what each changed."""

from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple

from cachetools import LRUCache

from zonewarden.charts.cache import fetch_chart
from zonewarden.config.central import CentralPolicy
from zonewarden.config.codeowners import CODEOWNERS_PATHS, CodeOwners, read_codeowners
from zonewarden.config.policy import Policy
from zonewarden.core.finding import Json
from zonewarden.core.foreign import FindTree
from zonewarden.core.records import checksum, to_json
from zonewarden.engine.configuration import policy_for
from zonewarden.engine.delta import CoverageVersion, EvaluationDelta, difference, snapshot
from zonewarden.engine.evaluator import Evaluator
from zonewarden.engine.exports import Export, Others, rules_part
from zonewarden.engine.handover import exported_rules, with_inherited_rules
from zonewarden.engine.results import Evaluation
from zonewarden.git.repository import Repository
from zonewarden.git.tree import GitTree
from zonewarden.history.write.tip import Tip
from zonewarden.jobs.others import OtherRepos
from zonewarden.jobs.pins import Pins
from zonewarden.placement.consumption import inventory_of

# A worker's memory follows the number of files that it keeps evaluated.
MOST_CACHED_FILES = 40_000
MOST_CACHED_REPOS = 256


class Origin(NamedTuple):
    """How a GitOps object would refer to the repository."""

    urls: Collection[str] = ()
    branch: str | None = None


class RepoEvaluator:
    """A tree and an evaluator, kept between jobs. After an exception it must be thrown away."""

    def __init__(self, repository: Repository, name: str, progress: Callable[[int, int], None], origin: Origin) -> None:
        self.tree, self.origin = GitTree(repository), origin
        self._name = name
        self._evaluator = Evaluator(progress=progress, fetch_chart=fetch_chart)
        # These paths have changed since the evaluator last saw the tree.
        self._unevaluated: set[str] = set()
        self._loaded: tuple[CentralPolicy | None, Policy] | None = None
        self._inheriting: Policy | None = None
        self._pins = Pins()
        self._others: Others | None = None
        self._has_loaded = self._is_current = False
        self._last: tuple[Evaluation, Policy] | None = None
        self._hashed: tuple[object, str] = None, ""
        self._codeowners = CodeOwners()
        self._base_seq: int | None = None
        self._placements_changed: set[str] = set()

    @property
    def interrupted(self) -> bool:
        """The machine cut a render short, so another try may see more."""
        return self._evaluator.interrupted

    def walk(self, commits: Sequence[str]) -> Iterator[None]:
        """Moves to each commit in turn."""
        for changed in self.tree.walk(commits):
            self._unevaluated |= changed
            if self._loaded and not changed.isdisjoint(self._loaded[1].inputs):
                self._loaded = None
            yield

    def move_to(self, commit: str) -> None:
        next(self.walk([commit]))

    def policy(self, central: CentralPolicy | None) -> Policy:
        """Returns the current commit's policy, with what it inherits. Raises `ConfigError` or `TooManyPathsError`."""
        if self.tree.refusal:
            raise self.tree.refusal
        if self._loaded is None or self._loaded[0] is not central:
            self._loaded = central, policy_for(self.tree, None, central, self._name, *self.origin)
        own = self._loaded[1]
        if self._inheriting is None or self._inheriting.alone is not own:
            self._inheriting = with_inherited_rules(own, self._others)
        return self._inheriting

    def see(self, pins: Pins, others: OtherRepos) -> None:
        """Sets what the next evaluations see of the other repositories."""
        if pins != self._pins:
            self._pins, self._others, self._is_current = pins, others.pinned(self._name, pins), False
            self._inheriting = None

    def export(self, policy: Policy, find_tree: FindTree) -> tuple[Export, frozenset[str], list[tuple[str, str]]]:
        """Returns the export, the keys that the repository names, and the address and revision of each tree."""
        export = self._evaluator.export(self.tree, policy.alone, self._take_changes(), find_tree)
        self._is_current = False
        trees = self._evaluator.foreign_trees
        named = self._evaluator.named(self._name, policy) | {rules_part(tree[0]) for tree in trees.values() if tree}
        return export | exported_rules(self._name, policy), named, sorted(trees)

    def agrees_with(self, seq: int, policy: Policy, digest: str) -> bool:
        """Says whether this commit gives the stored evaluation `seq`. If so, later results can be differences."""
        self._evaluate(policy)
        self.forget_base()
        self._base_seq = seq if self.digest() == digest else None
        return self._base_seq is not None

    def forget_base(self) -> None:
        self._base_seq, self._placements_changed = None, set()

    def snapshot(self, policy: Policy) -> EvaluationDelta:
        delta = snapshot(self._evaluator, self._evaluate(policy))
        return delta._replace(waivers=waivers_json(policy), missing=self.tree.missing)

    def difference(self, policy: Policy) -> EvaluationDelta:
        assert self._last
        before, policy_before = self._last
        waivers = None if policy.waivers == policy_before.waivers else waivers_json(policy)
        return difference(before, self._evaluate(policy))._replace(waivers=waivers, missing=self.tree.missing)

    def digest(self) -> str:
        """Returns a checksum of the last evaluation, which is the base of the next difference."""
        assert self._last
        evaluation, policy = self._last
        if self._hashed[0] is not evaluation.findings:
            self._hashed = evaluation.findings, checksum(evaluation.findings).hex()
        watched = [(field.key, field.value) for field in self._evaluator.watched()]
        coverage = evaluation.coverage[:3], CoverageVersion.of(evaluation.coverage)
        unknowns = to_json(evaluation.unknowns._replace(inputs=dict(sorted(evaluation.unknowns.inputs.items()))))
        return checksum((self._hashed[1], unknowns, coverage, watched, policy.digest, waivers_json(policy))).hex()

    def tip(self, seq: int, commit: str) -> Tip:
        """Returns the last evaluation, to be stored as the newest."""
        assert self._last
        evaluation, policy = self._last
        return Tip(
            seq=seq,
            commit=commit,
            policy_digest=policy.digest,
            coverage=evaluation.coverage,
            waivers=waivers_json(policy),
            findings=evaluation.findings,
            clusters=self._evaluator.clusters(),
            inventory=inventory_of(self._evaluator.contexts()),
            interrupted=self.interrupted,
            codeowners=self._codeowners,
            placements=self._evaluator.placements(),
            base_seq=self._base_seq,
            placements_changed=frozenset(self._placements_changed),
        )

    def _evaluate(self, policy: Policy) -> Evaluation:
        if self._last and self._is_current and not self._unevaluated and self._last[1] is policy:
            return self._last[0]._replace(appeared=frozenset(), vanished=frozenset(), fields={}, placements={})
        evaluation = self._evaluator.evaluate(self.tree, policy, self._take_changes(), self._others)
        self._last, self._is_current = (evaluation, policy), True
        self._placements_changed.update(evaluation.placements)
        return evaluation

    def _take_changes(self) -> set[str] | None:
        if not self._unevaluated.isdisjoint([*CODEOWNERS_PATHS, ".gitlab-ci.yml"]):
            self._codeowners = read_codeowners(self.tree)
        changed = self._unevaluated if self._has_loaded else None
        self._unevaluated, self._has_loaded = set(), True
        return changed


def evaluator_cache() -> LRUCache[int, RepoEvaluator]:
    """It keeps the evaluators that were used last, by repository id. The very last is kept whatever its size."""
    least = MOST_CACHED_FILES / MOST_CACHED_REPOS
    return LRUCache(MOST_CACHED_FILES, lambda kept: min(max(len(kept.tree.entries), least), MOST_CACHED_FILES))


def waivers_json(policy: Policy) -> list[Json]:
    return [waiver.to_json() for waiver in policy.waivers]
