"""What one kustomization says, with every file that it names read in."""

from dataclasses import dataclass, field
from typing import NamedTuple

from zonewarden.core.coverage import Gap
from zonewarden.manifests.node import Node
from zonewarden.manifests.objects import Manifest


class Include(NamedTuple):
    """Another kustomization, as a base or a component."""

    path: str
    reference: Node


class Generator(NamedTuple):
    kind: str
    entry: Node
    data: dict[str, Node]
    # The reference to a file whose keys cannot be known; MISSING if there is none.
    lacking: Node


class Step(NamedTuple):
    """One transformation."""

    # The kustomization field that does it. `builtin` is a transformer that only Kustomize itself need understand.
    action: str
    # A patch's is one document, or MISSING where it could not be read.
    body: Node
    # The patch's target and options, or the configuration that the step was given in.
    entry: Node
    # The field that lists it, which sets when it runs.
    slot: str


@dataclass
class Layer:
    path: str
    root: Node
    members: list[Manifest | Include] = field(default_factory=list)
    generators: list[Generator] = field(default_factory=list)
    components: list[Include] = field(default_factory=list)
    # In the order in which Kustomize applies them.
    steps: list[Step] = field(default_factory=list)
    # The contents of the files under `configurations`, `crds` and `openapi`.
    schemas: list[tuple[str, Node]] = field(default_factory=list)
    # Placement in the inline values of `helmCharts`.
    fragments: list[Manifest] = field(default_factory=list)
    # Files that mean something only as a part of this layer, and every kustomization that it names.
    used: set[str] = field(default_factory=set)
    gaps: list[Gap] = field(default_factory=list)
    incomplete: bool = False
    # Files that it names, and that are missing or cannot be read.
    lost: set[str] = field(default_factory=set)
    # It, or one of its resources, does not parse.
    broken: bool = False

    @property
    def is_component(self) -> bool:
        return self.root["kind"].value == "Component"
