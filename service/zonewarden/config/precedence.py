"""Where a repository's configuration gives way to the central policy."""

from collections.abc import Iterable, Iterator
from typing import Any

from zonewarden.catalog.catalog import Catalog
from zonewarden.catalog.tables import Addition, Row, shipped_rows
from zonewarden.catalog.zones import region_of
from zonewarden.config.central import CentralPolicy
from zonewarden.config.clusters import ClusterConfig
from zonewarden.config.custom import CustomRule
from zonewarden.config.policy import Levels
from zonewarden.config.schema import RepositoryFile
from zonewarden.config.waivers import Waiver
from zonewarden.core.finding import Severity
from zonewarden.core.text import quoted

# The tables in which a row replaces an earlier one, and the columns that tell.
_ROW_NAMES = {
    "machine-families": ("family",),
    "machine-types": ("name",),
    "gpus": ("gpu",),
    "builtin-classes": ("name",),
    "feature-versions": ("feature",),
    "workload-kinds": ("group", "kind", "pod_spec"),
}


class Precedence:
    """Each method takes what the repository says and gives what applies. `notes` says what was set aside."""

    def __init__(self, central: CentralPolicy, file: RepositoryFile) -> None:
        self._central = central
        self._file = file
        self.notes: list[str] = []

    def levels(self, own: Levels) -> tuple[Levels, Levels]:
        """Returns the severities of free rules, and the least of locked rules, which a repository may raise."""
        central = self._central
        for rule in sorted(central.locked & own.keys()):
            level, least = own[rule], central.levels.get(rule) or Severity.WARNING
            if level is None or level.rank < least.rank:
                self._note(
                    self._file.origin("rules", rule),
                    f"`{rule}` is locked, so it cannot be turned off or lowered",
                )
        free = {rule: level for rule, level in own.items() if rule not in central.locked}
        return free, {r: level for r, level in own.items() if level and r in central.locked}

    def waivers(self, own: Iterable[Waiver]) -> Iterator[Waiver]:
        for waiver in own:
            if waiver.rule in self._central.locked:
                self._note(waiver.origin, f"`{waiver.rule}` is locked, so only the central policy can waive it")
            else:
                yield waiver

    def custom_rules(self, own: Iterable[CustomRule]) -> Iterator[CustomRule]:
        yield from self._central.custom_rules
        taken = {rule.id for rule in self._central.custom_rules}
        for rule, entry in zip(own, self._file.custom_rules, strict=True):
            if rule.id in taken:
                self._note(entry.origin(), f"the central policy defines `{rule.id}`, so this definition is not used")
            else:
                yield rule

    def clusters(self, own: Iterable[ClusterConfig], central: Iterable[ClusterConfig]) -> list[ClusterConfig]:
        clusters = {cluster.name: cluster for cluster in central}
        for cluster, entry in zip(own, self._file.clusters, strict=True):
            if cluster.name in clusters:
                applied = _completed(clusters[cluster.name], cluster)
                reason = f"the central policy describes {quoted(cluster.name)}"
            else:
                applied = cluster._replace(provider="gke") if self._central.locked else cluster
                reason = "the central policy locks rules"
            for key, ours, theirs in zip(ClusterConfig._fields, cluster, applied, strict=True):
                if ours != theirs and entry.is_given(key):
                    self._note(entry.origin(key), f"{reason}, so this `{key}` is not used")
            clusters[cluster.name] = applied
        return list(clusters.values())

    def catalog(self, extended: Catalog) -> Catalog:
        """A repository can add to the catalog. It cannot replace a central row, nor under a lock a shipped one."""
        base = self._central.catalog
        own = extended.additions[len(base.additions) :]
        taken = {_row_name(table, dict(cells)) for table, cells in base.additions}
        for table in {row.table for row in own} & _ROW_NAMES.keys() if self._central.locked else ():
            taken.update(_row_name(table, row) for row in shipped_rows(table))
        kept: list[Addition] = []
        for row in own:
            name = _row_name(row.table, dict(row.cells))
            if name and name in taken:
                origin = self._file.origin("workload_kinds" if row.table == "workload-kinds" else "catalog")
                self._note(origin, f"the central policy keeps the catalog's own entry for {quoted(' '.join(name[1:]))}")
            else:
                kept.append(row)
        return extended if len(kept) == len(own) else Catalog((*base.additions, *kept), extended.class_fields)

    def _note(self, origin: str, text: str) -> None:
        self.notes.append(f"{origin}: {text}")


def _row_name(table: str, row: Row) -> tuple[str, ...] | None:
    return (table, *(row.get(column, "") for column in _ROW_NAMES[table])) if table in _ROW_NAMES else None


def _completed(central: ClusterConfig, own: ClusterConfig) -> ClusterConfig:
    """The repository supplies only facts that the central entry lacks and does not contradict."""
    facts: dict[str, Any] = {key: value for key, value in own._asdict().items() if getattr(central, key) is None}
    facts |= {key: getattr(own, key) for key in ("aliases", "labels") if not getattr(central, key)}
    region = _region(central)
    if region and _region(own) not in (None, region):
        facts = {key: facts[key] for key in facts.keys() - {"region", "zones", "auto_provisioning_zones"}}
    return central._replace(**facts)._replace(complete=central.complete or own.complete)


def _region(cluster: ClusterConfig) -> str | None:
    zones = cluster.zones or cluster.auto_provisioning_zones
    return cluster.region or (region_of(zones[0]) if zones else None)
