"""What applies to one repository: its own configuration and the central policy, combined."""

from collections.abc import Iterable, Mapping
from copy import copy
from functools import cached_property
from typing import NamedTuple, Self

from zonewarden.catalog.catalog import Catalog, shipped_catalog
from zonewarden.config.clusters import ClusterConfig
from zonewarden.config.custom import CustomRule
from zonewarden.config.paths import PathPatterns
from zonewarden.config.waivers import Waiver
from zonewarden.core.finding import Severity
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


class Policy:
    # Only some files of the repository are scanned, so the absence of an object proves nothing.
    is_partial = False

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
        shared_waivers: Iterable[Waiver] = (),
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
        # Every repository has the shared waivers, so only its own need follow a file to the one that deploys it.
        self.own_waivers = tuple(waivers)
        self.waivers = (*shared_waivers, *self.own_waivers)
        self.custom_rules = tuple(custom_rules)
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

    def severity(self, rule: str, found: Severity) -> Severity | None:
        """Returns the severity at which a rule's finding is reported. None means that the rule is off."""
        level, floor = self._levels.get(rule, found), self._floors.get(rule)
        return floor if floor and (level is None or floor.rank > level.rank) else level

    def for_part(self) -> Self:
        """Returns the policy for a scan of some files only."""
        part = copy(self)
        part.is_partial = True
        part.clusters, part.helm = tuple(cluster._replace(complete=False) for cluster in self.clusters), ()
        vars(part).pop("digest", None)
        return part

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
        return checksum(facts).hex()
