"""What applies to one repository: its own configuration and the central policy, combined."""

from collections.abc import Iterable, Mapping
from copy import copy
from functools import cached_property
from types import MappingProxyType
from typing import NamedTuple, Self

from zonewarden.catalog.catalog import Catalog, shipped_catalog
from zonewarden.config.clusters import ClusterConfig
from zonewarden.config.custom import CustomRule
from zonewarden.config.paths import PathPatterns
from zonewarden.config.waivers import Waiver
from zonewarden.core.finding import Severity
from zonewarden.core.foreign import split_path
from zonewarden.core.records import checksum
from zonewarden.parse.node import MISSING, Node

# None turns a rule off.
Levels = Mapping[str, Severity | None]


class HelmEntry(NamedTuple):
    """Paths start at the repository's root. `chart` is a folder, `.` for the root itself."""

    chart: str
    values: tuple[str, ...] = ()
    cluster: str | None = None
    release: str | None = None
    namespace: str | None = None


class TerraformEntry(NamedTuple):
    """One deployment of a root module. `root` starts at the repository's root, and `var_files` start at `root`."""

    root: str
    var_files: tuple[str, ...] = ()
    # A mapping of variables to values, with the lines that give them.
    vars: Node = MISSING


class OwnRules(NamedTuple):
    """What holds for one repository's files alone, and so follows them to a repository that deploys them."""

    levels: Levels
    floors: Levels
    custom_rules: tuple[CustomRule, ...]
    waivers: tuple[Waiver, ...]


class Policy:
    # Only some files of the repository are scanned, so the absence of an object proves nothing.
    is_partial = False
    # These are the rules of the repositories whose files it deploys, and the policy as it is without them.
    _inherited: Mapping[str, OwnRules] = MappingProxyType({})
    _alone: "Policy | None" = None

    def __init__(
        self,
        *,
        clusters: Iterable[ClusterConfig] = (),
        central_clusters: Iterable[ClusterConfig] = (),
        exclude: Iterable[str] = (),
        unreported: Iterable[str] = (),
        levels: Levels | None = None,
        floors: Levels | None = None,
        locked: Iterable[str] = (),
        helm: Iterable[HelmEntry] = (),
        terraform: Iterable[TerraformEntry] = (),
        urls: Iterable[str] = (),
        branch: str | None = None,
        waivers: Iterable[Waiver] = (),
        custom_rules: Iterable[CustomRule] = (),
        catalog: Catalog | None = None,
        inputs: Iterable[str] = (),
        overruled: Iterable[str] = (),
        own: OwnRules | None = None,
    ) -> None:
        """`unreported` paths are read for locked rules only. `floors` can raise a severity and never lower it."""
        self.clusters = tuple(clusters)
        # These describe clusters for every repository. Their facts win, and they bind nothing by themselves.
        self.central_clusters = tuple(central_clusters)
        self.helm = tuple(helm)
        self.terraform = tuple(terraform)
        # The repository's own addresses: those that the configuration gives, or else its remotes.
        self.urls = tuple(urls)
        # The branch in view, where it is known.
        self.branch = branch
        self.waivers = tuple(waivers)
        self.custom_rules = tuple(custom_rules)
        self.own = own or OwnRules({}, {}, (), ())
        self.catalog = catalog or shipped_catalog()
        # Files of the repository whose change, arrival or removal changes the policy.
        self.inputs = frozenset(inputs)
        # One sentence, starting with `path:line`, for each setting that gave way to the central policy.
        self.overruled = tuple(overruled)
        self._patterns = sorted(set(exclude)), sorted(set(unreported))
        self._excluded, self._unreported = map(PathPatterns, self._patterns)
        self._cluster_paths = [PathPatterns(cluster.paths or ["**"]) for cluster in self.clusters]
        self._levels = levels or {}
        self._floors = floors or {}
        self._locked = frozenset(locked)

    def clusters_of(self, path: str) -> tuple[ClusterConfig, ...]:
        if not self.clusters:
            return ()
        return tuple(c for c, paths in zip(self.clusters, self._cluster_paths, strict=True) if paths.match(path))

    def excludes(self, path: str) -> bool:
        """The file is not to be read at all."""
        return self._excluded.match(path)

    def reports(self, rule: str, path: str) -> bool:
        return not self.excludes(path) and (rule in self._locked or not self._unreported.match(path))

    def severity(
        self, rule: str, found: Severity, source: str | None = None, may_lower: bool = False
    ) -> Severity | None:
        """Returns the severity of a rule's finding, or None if the rule is off.

        The object is deployed from the repository `source`, which can always raise the severity.
        """
        level, floor = self._levels.get(rule, found), self._floors.get(rule)
        if theirs := self._inherited.get(source or ""):
            if rule in theirs.levels:
                level = _highest(theirs.levels[rule], self.own.levels.get(rule) if may_lower else level)
            floor = _highest(floor, theirs.floors.get(rule))
        return _highest(level, floor) if floor else level

    def custom_rules_for(self, path: str) -> tuple[CustomRule, ...]:
        """Returns the rules for the objects of a file, which may be another repository's."""
        theirs = self._inherited.get(split_path(path)[0] or "") if self._inherited else None
        if theirs is None:
            return self.custom_rules
        taken = {rule.id for rule in self.custom_rules}
        return *self.custom_rules, *(rule for rule in theirs.custom_rules if rule.id not in taken)

    def inheriting(self, rules: Mapping[str, OwnRules]) -> Self:
        """Returns the policy with the rules of other repositories, by their names, for the files of those."""
        if not rules:
            return self
        policy = self._copy()
        policy._alone, policy._inherited = (
            self,
            {repo: it for repo, it in rules.items() if any(it._replace(waivers=()))},
        )
        # The central policy may give one waiver to both repositories.
        central = {waiver for waiver in self.waivers if not waiver.is_in_config_file}
        theirs = (w._replace(inherited_from=repo) for repo, it in rules.items() for w in it.waivers if w not in central)
        policy.waivers = (*self.waivers, *theirs)
        return policy

    @property
    def alone(self) -> "Policy":
        """An export rests on this, since it must not rest on other exports."""
        return self._alone or self

    @cached_property
    def for_rendering(self) -> "Policy":
        """Inherited rules change no render, except that all of an object is read once there is a custom rule."""
        custom_rules = tuple(rule for theirs in self._inherited.values() for rule in theirs.custom_rules)
        if self.custom_rules or not custom_rules:
            return self.alone
        policy = self.alone._copy()
        policy.custom_rules = custom_rules
        return policy

    def for_part(self) -> Self:
        """Returns the policy for a scan of some files only."""
        part = self._copy()
        part.is_partial = True
        part.clusters, part.helm = tuple(cluster._replace(complete=False) for cluster in self.clusters), ()
        return part

    def _copy(self) -> Self:
        other = copy(self)
        for cached in ("digest", "for_rendering"):
            vars(other).pop(cached, None)
        return other

    @cached_property
    def digest(self) -> str:
        """Policies that give equal findings have equal digests. Waivers are applied later, and take no part."""
        facts = (
            sorted(self.clusters, key=lambda cluster: cluster.name),
            self.central_clusters,
            self._patterns,
            sorted(self._levels.items()),
            sorted(self._floors.items()),
            sorted(self._locked) if self._patterns[1] else [],
            self.helm,
            self.terraform,
            sorted(self.urls),
            self.branch,
            self.is_partial,
            sorted(self.custom_rules),
            self.catalog.additions,
            self.catalog.class_fields,
        )
        inherited = [(repo, rules._replace(waivers=())) for repo, rules in self._inherited.items()]
        return checksum((facts, inherited, self.own.levels) if inherited else facts).hex()


def _highest(*levels: Severity | None) -> Severity | None:
    return max(filter(None, levels), key=lambda level: level.rank, default=None)
