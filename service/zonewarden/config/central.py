"""The organisation's one policy file."""

from collections.abc import Collection, Mapping
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NamedTuple

from zonewarden.catalog.catalog import Catalog, shipped_catalog
from zonewarden.config.clusters import ClusterConfig
from zonewarden.config.custom import CustomRule
from zonewarden.config.files import OutsideFiles
from zonewarden.config.policy import Levels
from zonewarden.config.waivers import Waiver

_NOTHING: Mapping[str, Any] = {}


class RepoEntry(NamedTuple):
    """What the policy says of the repositories whose name matches."""

    name: str
    clusters: tuple[ClusterConfig, ...]
    exclude: tuple[str, ...]
    waivers: tuple[Waiver, ...]


class Notification(NamedTuple):
    """Where the report of one team or one owner goes. Exactly one of the two is set."""

    team: str | None
    owner: str | None
    email: tuple[str, ...]
    webhook_env: str | None
    # None means that the webhook's host tells.
    webhook_format: str | None
    # A message is also sent when a new error opens on a tip.
    new_errors: bool


class CentralPolicy(NamedTuple):
    """The settings that hold for every repository. The default sets nothing."""

    # The file's name, and the bytes of it and of the files that it names, by path from its folder.
    name: str = ""
    files: Mapping[str, bytes] = _NOTHING
    levels: Levels = _NOTHING
    locked: frozenset[str] = frozenset()
    exclude: tuple[str, ...] = ()
    waivers: tuple[Waiver, ...] = ()
    custom_rules: tuple[CustomRule, ...] = ()
    catalog: Catalog = shipped_catalog()
    repos: tuple[RepoEntry, ...] = ()
    clusters: tuple[ClusterConfig, ...] = ()
    notifications: tuple[Notification, ...] = ()

    def entries_for(self, repo: str | None) -> list[RepoEntry]:
        """Returns the matching entries in the file's order. A repository without a name matches only `*`."""
        name = (repo or "").lower()
        return [entry for entry in self.repos if entry.name.lower() == name or fnmatchcase(name, entry.name.lower())]

    def mentions(self, repo: str) -> bool:
        """Says whether `repos` or a cluster's `sources` singles the repository out under this name."""
        is_source = any(cluster.sources and cluster.may_be_defined_by(repo) for cluster in self.clusters)
        return is_source or any(entry.name != "*" for entry in self.entries_for(repo))


def load_central(path: Path, known_rules: Collection[str], files: Mapping[str, bytes] | None = None) -> CentralPolicy:
    """`files` is a stored `CentralPolicy.files`, to be read in place of the disk. Raises `ConfigError`."""
    from zonewarden.config import sections
    from zonewarden.config.schema import CentralFile

    # A waiver's origin is stored, and must not depend on where a worker keeps its copy of the file.
    source = OutsideFiles(path, Path(path.name), files)
    file = CentralFile.read(source.configuration())
    catalog = sections.read_catalog(file, shipped_catalog(), source.open)
    custom_rules = sections.read_custom_rules(file, known_rules)
    rule_ids = {*known_rules, *(rule.id for rule in custom_rules)}
    for index, rule in enumerate(file.locked):
        file.check_name(rule, rule_ids, "a rule", "locked", index)
        if file.rules.get(rule) == "off":
            raise file.error(f"`{rule}` is locked, and turned off under `rules`; keep one of the two", "locked", index)
    audiences = set()
    for entry in file.notifications:
        if bool(entry.team) == bool(entry.owner):
            raise entry.error("an entry of `notifications` needs either `team` or `owner`")
        if not entry.email and not entry.webhook_env:
            raise entry.error("an entry of `notifications` needs `email` or `webhook_env`")
        if (audience := (entry.team, entry.owner and entry.owner.lower())) in audiences:
            raise entry.error(f"`{entry.team or entry.owner}` already has an entry of `notifications`; join the two")
        audiences.add(audience)
    return CentralPolicy(
        clusters=sections.read_clusters(file.clusters, catalog),
        notifications=tuple(Notification(**dict(entry)) for entry in file.notifications),
        name=path.name,
        files=source.contents,
        levels=sections.read_levels(file, rule_ids),
        locked=frozenset(file.locked),
        exclude=file.exclude,
        waivers=sections.read_waivers(file.waivers, rule_ids),
        custom_rules=custom_rules,
        catalog=catalog,
        repos=tuple(
            RepoEntry(
                repo.name,
                sections.read_clusters(repo.clusters, catalog),
                repo.exclude,
                sections.read_waivers(repo.waivers, rule_ids),
            )
            for repo in file.repos
        ),
    )
