"""What reading a file gives."""

from typing import NamedTuple

from zonewarden.core.coverage import Gap
from zonewarden.core.finding import Location, Resource
from zonewarden.manifests.node import Node

# The kind of a mapping in a chart's values that holds placement fields. Its name is its dotted path there.
VALUES_KIND = "HelmValues"


class Manifest(NamedTuple):
    """One Kubernetes object."""

    # Its name is `metadata.name`, else `generateName`, else empty. Its path is the file that defines it.
    resource: Resource
    root: Node
    # A patch without its target, or a block of values: what it does not say is unknown, not absent.
    partial: bool = False


class BrokenDocument(NamedTuple):
    """A document that is evidently a manifest, and does not parse."""

    location: Location
    problem: str
    fix: str
    # As far as they can be made out.
    kind: str | None
    name: str | None


class DuplicateKey(NamedTuple):
    resource: Resource
    # The dotted path of the key.
    field: str
    kept: Location
    lost: Location


class ManifestFile(NamedTuple):
    objects: tuple[Manifest, ...] = ()
    broken: tuple[BrokenDocument, ...] = ()
    duplicates: tuple[DuplicateKey, ...] = ()
    # One for each broken document, and for whatever else could not be read.
    gaps: tuple[Gap, ...] = ()
    # Why the file is no manifest at all.
    skipped: str | None = None
