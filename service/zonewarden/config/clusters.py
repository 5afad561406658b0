"""What the configuration says of a cluster."""

from fnmatch import fnmatchcase
from typing import NamedTuple


def bare_name(cluster: str | None) -> str:
    """Clusters that share a name are shown as `NAME (what tells them apart)`, and `NAME` means each of them."""
    return (cluster or "").partition(" (")[0]


class ClusterConfig(NamedTuple):
    """A cluster as the configuration describes it. None is a fact that was not given."""

    name: str
    # Empty where none are given.
    paths: tuple[str, ...] = ()
    provider: str = "gke"
    region: str | None = None
    regional: bool | None = None
    mode: str | None = None
    version: str | None = None
    zones: tuple[str, ...] | None = None
    node_auto_provisioning: bool | None = None
    auto_provisioning_zones: tuple[str, ...] | None = None
    complete: bool | None = None
    project: str | None = None
    # Other names under which deployment tools know it, such as `in-cluster`.
    aliases: tuple[str, ...] = ()
    # For Argo CD's cluster generators, as pairs of key and value.
    labels: tuple[tuple[str, str], ...] = ()
    # Only the central policy sets these: patterns of the repositories that may define its pools, classes and facts.
    sources: tuple[str, ...] | None = None

    def may_be_defined_by(self, repo: str) -> bool:
        return self.sources is None or any(fnmatchcase(repo.lower(), name.lower()) for name in self.sources)
