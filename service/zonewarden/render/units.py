"""What is deployed together."""

from collections.abc import Mapping
from enum import Enum
from typing import NamedTuple

from zonewarden.core.coverage import Gap
from zonewarden.core.finding import Location
from zonewarden.core.foreign import MOUNTS, with_readable_paths
from zonewarden.core.text import printable
from zonewarden.parse.manifest import BrokenDocument, DuplicateKey, Manifest
from zonewarden.parse.node import Node

# What Helm calls a release that has no name.
DEFAULT_RELEASE_NAME = "release-name"
# In `Unit.unread_kinds`: any kind at all, and any kind but those that describe clusters, node pools and reservations.
ANY_KIND = "*"
ANY_WORKLOAD_KIND = "*workloads"


class UnitKind(Enum):
    FILE = "file"
    KUSTOMIZE = "kustomize"
    HELM = "helm"
    DIRECTORY = "directory"
    TERRAFORM = "terraform"


class Unit(NamedTuple):
    kind: UnitKind
    # The name is unique and stable: the file's path, the root's folder, or the chart and its release.
    name: str
    # The file that says where it is deployed and what is near it: itself, the kustomization, Chart.yaml or the values.
    path: str
    objects: tuple[Manifest, ...] = ()
    # A file's own unit carries these two, also where its objects belong to a root.
    broken: tuple[BrokenDocument, ...] = ()
    duplicates: tuple[DuplicateKey, ...] = ()
    gaps: tuple[Gap, ...] = ()
    # Objects may be missing from it, or may lack a patch: a broken document, a remote base, a failed render.
    incomplete: bool = False
    # This is set where the configuration names its cluster.
    cluster: str | None = None
    # It names these files, and they are missing or cannot be read.
    lost: frozenset[str] = frozenset()
    # Where it is incomplete: the kinds of object that the part that was not read could hold.
    unread_kinds: frozenset[str] = frozenset({ANY_KIND})
    # The clusters that its deployment tool names, as written: a name, a kubectl context, a resource path or a URL.
    destinations: tuple[str, ...] = ()
    # The line that declares its target. The message names the declaration, such as `Application/web`.
    declared_at: Location | None = None
    # The files of all the declarations that lead to it, outermost first. It vanishes while one cannot be read.
    declared_in: tuple[str, ...] = ()
    # Where it is incomplete: the files of other repositories that it deploys.
    foreign_files: frozenset[str] = frozenset()

    @property
    def declaring_files(self) -> tuple[str, ...]:
        return self.declared_in or ((self.declared_at.path,) if self.declared_at else ())

    @property
    def own_line(self) -> Location:
        """What is found in another repository's file is reported at this line, which deploys that file."""
        at = self.declared_at
        return at if at and at.line and not at.path.startswith(MOUNTS) else Location(self.path, 1)

    def with_own_path(self, gap: Gap) -> Gap:
        if gap.path.startswith(MOUNTS):
            gap = Gap(*self.own_line[:2], f"in {gap.path}:{gap.line}, {gap.reason}")
        return gap._replace(reason=with_readable_paths(gap.reason))


# This gives each unit that is new or may have changed by its name, and None for each that is gone.
UnitChanges = Mapping[str, Unit | None]


def gap_on(node: Node, reason: str) -> Gap:
    return Gap(node.path, max(node.line, 1), printable(reason))


def unread_file(path: str, reason: str, kind: str = ANY_KIND, line: int = 1) -> Unit:
    """Returns the unit of a file that is only a gap, and could hold objects of this kind."""
    gaps = (Gap(path, line, reason),)
    return Unit(UnitKind.FILE, path, path, gaps=gaps, incomplete=True, unread_kinds=frozenset({kind}))


class Deployed(NamedTuple):
    """What a repository's roots, charts and declarations deploy."""

    units: dict[str, Unit]
    # These files are judged only as a part of the units.
    claimed: set[str]
    # The digest of each target has the names of its units.
    names: Mapping[bytes, list[str]] = {}

    def edited(self, renders: Mapping[bytes, tuple[Unit, Unit]]) -> dict[str, Unit] | None:
        """Takes the result of `Dispatcher.render_edits`. Returns None if a unit has only a part of its render."""
        units = {}
        for key, (old, new) in renders.items():
            for name in self.names.get(key, ()):
                if self.units[name].objects != old.objects:
                    return None
                units[name] = self.units[name]._replace(objects=new.objects)
        return units
