"""Defines a kustomization: what it holds once it is read, the fields that it may have, and its remote references."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias
from urllib.parse import parse_qs

from zonewarden.core.coverage import Gap
from zonewarden.parse.manifest import Manifest
from zonewarden.parse.node import Node, scalar_text, value_at, with_fields
from zonewarden.render.inputs import KUSTOMIZATION_NAMES, Inputs, name_of
from zonewarden.render.targets.target import Target, declares_targets


class Include(NamedTuple):
    """A reference to another kustomization, which is a base or a component."""

    path: str
    reference: Node


class Generator(NamedTuple):
    kind: str
    entry: Node
    data: dict[str, Node]
    # This refers to an env file that could not be read. It is MISSING if all were read.
    unread_file: Node


class Transformer(NamedTuple):
    """One transformation."""

    # This is the kustomization field that has the same effect.
    # `builtin` is a transformer that only Kustomize itself need understand.
    action: str
    # The body of a patch is one document, or MISSING where it could not be read.
    body: Node
    # The entry holds a patch's target and options, or a plugin's configuration.
    entry: Node
    # The field that lists a transformer decides when it runs.
    listed_in: str


@dataclass
class Kustomization:
    path: str
    root: Node
    # The objects are as Kustomize would print them, and `sizes` counts the values in their larger parts.
    members: list[Manifest | Include] = field(default_factory=list)
    sizes: dict[Node, int] = field(default_factory=dict)
    generators: list[Generator] = field(default_factory=list)
    components: list[Include] = field(default_factory=list)
    # Kustomize applies the steps in this order.
    steps: list[Transformer] = field(default_factory=list)
    # These are the contents of the files under `configurations`, `crds` and `openapi`.
    schemas: list[tuple[str, Node]] = field(default_factory=list)
    charts: list[Target] = field(default_factory=list)
    # These blocks of values belong to charts that could not be rendered.
    fragments: list[Manifest] = field(default_factory=list)
    # These files are judged only as a part of the kustomization. Its bases and components are among them.
    used: set[str] = field(default_factory=set)
    gaps: list[Gap] = field(default_factory=list)
    incomplete: bool = False
    # The resources that were not read could hold these kinds.
    unread_kinds: set[str] = field(default_factory=set)
    # It has a key that Kustomize refuses, which may be a misspelt patch.
    has_unknown_key: bool = False
    # It names these files, and they are missing or cannot be read.
    unreadable: set[str] = field(default_factory=set)
    # It, or one of its resources, does not parse.
    broken: bool = False

    @property
    def is_component(self) -> bool:
        return self.root["kind"].value == "Component"

    @property
    def declares_targets(self) -> bool:
        return any(isinstance(member, Manifest) and declares_targets(member) for member in self.members)


def reachable(paths: Iterable[str], read: Callable[[str], Kustomization | None]) -> dict[str, Kustomization]:
    """Returns these kustomizations, and their bases and components at any depth."""
    reached, waiting = {}, list(paths)
    while waiting:
        if (path := waiting.pop()) not in reached and (kustomization := read(path)):
            reached[path] = kustomization
            waiting += (used for used in kustomization.used if name_of(used) in KUSTOMIZATION_NAMES)
    return reached


# A schema maps the keys of a mapping, or of each mapping in a list, to their own schemas. An empty one allows any key.
_Schema: TypeAlias = Mapping[str, "_Schema"]


def _schema(keys: str, **nested: _Schema) -> _Schema:
    return {key: {} for key in keys.split()} | nested


_SELECTOR = _schema("group version kind name namespace labelSelector annotationSelector isClusterScoped")
_PATCH = _schema("path patch options", target=_SELECTOR)
_GENERATOR = "name namespace behavior literals files envs env options"
_KUSTOMIZATION = _schema(
    "apiVersion kind metadata openapi namePrefix nameSuffix namespace commonLabels commonAnnotations vars sortOptions "
    "patchesStrategicMerge resources components crds bases generatorOptions configurations generators transformers "
    "validators buildMetadata helmGlobals helmCharts helmChartInflationGenerator imageTags",
    patches=_PATCH,
    patchesJson6902=_PATCH,
    labels=_schema("pairs includeSelectors includeTemplates includeVolumeClaimTemplates fields"),
    images=_schema("name newName newTag tagSuffix digest"),
    replicas=_schema("name count"),
    replacements=_schema("path source sourceValue", targets=_schema("select reject fieldPaths options")),
    configMapGenerator=_schema(_GENERATOR),
    secretGenerator=_schema(f"{_GENERATOR} type"),
)


def known_fields(node: Node, unknown: list[tuple[str, Node]], schema: _Schema = _KUSTOMIZATION) -> Node:
    """Moves the keys that Kustomize refuses to `unknown`. Like Kustomize, it reads `Resources` as `resources`."""
    if not schema or not (node.fields or node.elements):
        return node
    if node.elements:
        return value_at([known_fields(element, unknown, schema) for element in node.elements], node)
    standard, fields = {key.lower(): key for key in schema}, {}
    for written, child in node.fields.items():
        if key := standard.get(written.lower()):
            fields[key] = known_fields(child, unknown, schema[key])
        else:
            unknown.append((written, child))
    return value_at(fields, node)


def with_edit(root: Node, edit: Node) -> Node:
    """Scalars replace, mappings merge, `images` and `replicas` replace by name, and other lists are appended."""
    fields = {}
    for key, new in edit.fields.items():
        old = root[key]
        if type(new.value) is list:
            replaced = {scalar_text(entry["name"]) for entry in new.elements} if key in ("images", "replicas") else ()
            kept = [entry for entry in old.elements if scalar_text(entry["name"]) not in replaced]
            fields[key] = value_at([*kept, *new.elements], old or new)
        elif new:
            fields[key] = with_fields(old, new.fields) if old.fields else new
    return with_fields(root, fields)


_REMOTE = re.compile(r"[a-z][a-z0-9+]*://|git::|[\w.-]+@[\w.-]+[:/]|(?:[\w-]+\.)+(?:com|org|io|dev|net)[:/]", re.I)
_RAW_FILE = re.compile(r"https://raw\.githubusercontent\.com/([^/]+/[^/]+)/(?:refs/(?:heads|tags)/)?([^/]+)/([^?]+)")
_HOST = re.compile(r"([a-z+]+://[^/]+/|[^/:@]+@[^/:]+[:/])(.*)", re.I)
# Kustomize ends the repository's part of an address at the first of these that it finds.
_REPOSITORY = tuple(map(re.compile, (r".*?_git/[^/]+", r".*?(?=//)", r".*?\.git(?=/|$)", r"[^/]+/[^/]+")))


def is_remote(reference: str) -> bool:
    return _REMOTE.match(reference) is not None


def mounted_path(inputs: Inputs, reference: str) -> str | None:
    """Returns where a remote reference can be read, or None if its repository is not tracked."""
    if raw := _RAW_FILE.match(reference):
        url, revision, path = f"https://github.com/{raw[1]}", raw[2], raw[3]
    else:
        address, _, query = reference[:2000].removeprefix("git::").partition("?")
        parts = _HOST.match(address) or _HOST.match(f"https://{address.replace(':', '/', 1)}")
        repository = parts and next(filter(None, (pattern.match(parts[2]) for pattern in _REPOSITORY)), None)
        if not parts or not repository:
            return None
        parameters = parse_qs(query)
        url, path = parts[1] + repository[0], parts[2][repository.end() :]
        revision = (parameters.get("ref") or parameters.get("version") or [""])[0]
    root = inputs.mount(url, revision)
    return root and inputs.resolve(root, path.strip("/"))
