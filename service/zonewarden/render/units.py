"""What is deployed together."""

from collections.abc import Mapping
from enum import Enum
from typing import NamedTuple

from zonewarden.core.coverage import Gap
from zonewarden.manifests.objects import BrokenDocument, DuplicateKey, Manifest

# What Helm calls a release that has no name.
DEFAULT_RELEASE_NAME = "release-name"


class UnitKind(Enum):
    FILE = "file"
    KUSTOMIZE = "kustomize"
    HELM = "helm"


class Unit(NamedTuple):
    kind: UnitKind
    # Unique, and the same from commit to commit: the file's path, the root's folder, or the chart and its release.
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
    # Set where the configuration names its cluster.
    cluster: str | None = None
    # Files that it names, and that are missing or cannot be read.
    lost: frozenset[str] = frozenset()


# By name: every unit that is new or may have changed, and None for each that is gone.
UnitChanges = Mapping[str, Unit | None]
