"""Runs the reader of each declaration and the renderer of each target, and again only when an input has changed."""

import re
import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple

from zonewarden.config.policy import Policy
from zonewarden.core.coverage import Gap
from zonewarden.core.foreign import MOUNTS
from zonewarden.core.parallel import cores
from zonewarden.core.records import checksum
from zonewarden.parse.manifest import VALUES_KIND, Manifest
from zonewarden.parse.node import Node, descendants, is_identical, scalar_text
from zonewarden.render.cache import Memo, Progress
from zonewarden.render.files import PlainFiles, read_alone
from zonewarden.render.helm.build import build_release
from zonewarden.render.helm.chart import local_dependency, read_metadata
from zonewarden.render.inputs import CHART_NAME, FilledNode, Inputs, TreeIndex, UnreachableError, join, name_of
from zonewarden.render.kustomize.build import build_target
from zonewarden.render.kustomize.kustomization import Kustomization
from zonewarden.render.kustomize.reader import read_kustomization
from zonewarden.render.sandbox import Renderer
from zonewarden.render.targets import applicationset, argocd, config_sync, flux, helmfile, releases, skaffold, unread
from zonewarden.render.targets.lookup import ObjectIndex, Query
from zonewarden.render.targets.reader import ReaderContext, misspelt_keys, new_target
from zonewarden.render.targets.target import (
    UNREAD_KINDS,
    Declaration,
    Rendered,
    Source,
    Target,
    declares_targets,
    matters_to_readers,
    short_name,
)
from zonewarden.render.targets.variables import substituted, with_deploy_parameters
from zonewarden.render.tracing import in_namespace
from zonewarden.render.units import ANY_WORKLOAD_KIND, Unit, UnitKind

_MOST_THREADS = 8
_DECLARATION = re.compile(rb"kind: *+[\"']?(?:Application(?:Set)?|Kustomization|HelmRelease)\b")
_OTHER_VALUES = re.compile(r"(?:values[-._/][^/]+|[^/]+[-._]values)\.ya?ml")
# A tool's own file is read as a declaration that has the tool's name as its kind.
_READERS: Mapping[str, Callable[[Declaration, ReaderContext], Iterable[Target]]] = {
    "Application": argocd.read_application,
    "ApplicationSet": applicationset.read_application_set,
    "Kustomization": flux.read_kustomization,
    "HelmRelease": flux.read_helm_release,
    "RootSync": config_sync.read_sync,
    "RepoSync": config_sync.read_sync,
    "DeliveryPipeline": skaffold.read_pipeline,
    "helm_release": releases.read_terraform_release,
    "helmfile": helmfile.read_helmfile,
    "script": unread.read_script,
    "broken": unread.read_broken_declaration,
    "skaffold": skaffold.read_skaffold,
}


class Reading(NamedTuple):
    """What a reader made of a declaration. `ReaderContext` explains the last three fields."""

    # The targets by their digests.
    targets: Mapping[bytes, Target]
    used: frozenset[str]
    overridden: Mapping[str, Gap]
    lookups: Mapping[Query, tuple[Manifest, ...]]


class Output(NamedTuple):
    """What a renderer made of a target."""

    unit: Unit
    used: frozenset[str]
    # These objects of the unit declare targets, are referred to by declarations, or select clusters.
    for_readers: tuple[Manifest, ...]


# This is what a render depends on besides its target and its files.
_Settings = str | bool | Unit | None


class _Kept(NamedTuple):
    target: Target
    settings: _Settings
    output: Output


class ChartFacts(NamedTuple):
    is_library: bool = False
    # The folders of the charts that it depends on by path.
    dependencies: frozenset[str | None] = frozenset()
    # Its templates name a GitOps tool's kind, so it may be an app of apps.
    may_declare: bool = False
    # An app of apps may deploy other releases with each of these values files beside it.
    other_values: tuple[str, ...] = ()


class Dispatcher:
    def __init__(
        self, index: TreeIndex, files: PlainFiles, renderer: Renderer, parallel: bool, progress: Progress
    ) -> None:
        self._index = index
        self._files = files
        self._renderer = renderer
        # There is one thread more than there are cores, because each render also spends time in Python.
        self._threads = min(cores() + 1, _MOST_THREADS) if parallel else 1
        self._progress = progress
        self._lock = threading.Lock()
        self._kustomizations: Memo[str, Kustomization | None] = Memo(index)
        self._charts: Memo[str, ChartFacts] = Memo(index)
        self._readings: Memo[tuple[Declaration, str], Reading] = Memo(index)
        self._outputs: Memo[bytes, _Kept] = Memo(index)
        # Each file that the present DIRECTORY targets name has their digests.
        self._plain_files: dict[str, set[bytes]] = defaultdict(set)
        # These are the results that the last changes outdated.
        self._expired_kustomizations: dict[str, Kustomization | None] = {}
        self._expired_charts: dict[str, ChartFacts] = {}
        self._expired_outputs: dict[bytes, _Kept] = {}
        self._memos = (self._kustomizations, self._charts, self._readings, self._outputs)

    @property
    def interrupted(self) -> bool:
        return any(memo.has_interrupted for memo in self._memos)

    def expire(self, changed: Collection[str]) -> bool:
        """Forgets what the changes reach, and says whether a declaration has to be read again."""
        self._expired_kustomizations = self._kustomizations.expire(changed)
        self._expired_charts = self._charts.expire(changed)
        self._expired_outputs = self._outputs.expire(changed)
        return bool(self._readings.expire(changed))

    def render_edits(self, files: Iterable[str], policy: Policy) -> dict[bytes, tuple[Unit, Unit]] | None:
        """Renders again what has expired or deploys one of these files, and returns its unit before and after.

        It returns None if the edits may change what is deployed, and not only what the objects say.
        """
        if any(self.chart(folder) != facts for folder, facts in self._expired_charts.items()):
            return None
        if any(_outline(self.kustomization(p)) != _outline(old) for p, old in self._expired_kustomizations.items()):
            return None
        keys = {key for path in files for key in self._plain_files.get(path, ())}
        due = sorted(
            ({key: self._outputs[key] for key in keys if key in self._outputs} | self._expired_outputs).items()
        )
        outputs = self.render([(key, kept.target) for key, kept in due], policy) if due else []
        pairs = {key: (kept.output, output) for (key, kept), output in zip(due, outputs, strict=True)}
        if all(_deploys_the_same(*pair) for pair in pairs.values()):
            return {key: (old.unit, new.unit) for key, (old, new) in pairs.items()}
        return None

    def is_template_input(self, path: str) -> bool:
        """Says whether a chart or a tool's own templates may act on any of the file's text.

        A root may carry the text of any of its files into a declaration, and so into a chart's values.
        """
        return bool(self._readings.made_from(path)) or any(
            unit.kind is UnitKind.HELM or CHART_NAME in map(name_of, used) or any(map(declares_targets, for_readers))
            for _, _, (unit, used, for_readers) in self._outputs.made_from(path)
        )

    def start_pass(self) -> None:
        """Only what a pass asks for may outlive it: nothing reports the edits of a foreign tree that is not in use."""
        for memo in self._memos:
            memo.mark_all_unused()
        self._plain_files.clear()

    def forget_unused(self) -> None:
        for memo in self._memos:
            memo.forget_unused()

    def kustomization(self, path: str, dependent: Inputs | None = None) -> Kustomization | None:
        """Whatever is made through `dependent` depends on the kustomization's files from now on."""
        with self._lock:
            found = self._kustomizations.compute(path, lambda inputs: read_kustomization(inputs, path))
            if dependent:
                dependent.seen |= self._kustomizations.inputs(path).seen
                dependent.repeatable &= self._kustomizations.inputs(path).repeatable
        return found

    def chart(self, folder: str) -> ChartFacts:
        return self._charts.compute(folder, lambda inputs: _chart_facts(inputs, folder))

    def read(self, declaration: Declaration, objects: ObjectIndex, policy: Policy) -> Reading:
        key = declaration, policy.digest
        if key in self._readings:
            lookups = self._readings[key].lookups
            if any(objects.answer(query) != answer for query, answer in lookups.items()):
                self._readings.forget(key)

        def read(inputs: Inputs) -> Reading:
            return _reading(declaration, ReaderContext(declaration, inputs, objects, self._renderer, policy))

        return self._readings.compute(key, read)

    def render(self, targets: Sequence[tuple[bytes, Target]], policy: Policy) -> list[Output]:
        """Takes each target with its digest, and returns the outputs in the same order."""
        due = {}
        for key, target in targets:
            settings = self._settings(key, target, policy)
            if key not in self._outputs or self._outputs[key].settings != settings:
                due[key] = target, settings

        def run(key: bytes) -> tuple[Inputs, _Kept]:
            inputs = Inputs(self._index)
            return inputs, _Kept(*due[key], self._output(inputs, *due[key]))

        with ThreadPoolExecutor(self._threads) as pool:
            # Without threads, a signal that ends a worker's job reaches the render at once.
            results = (pool.map if self._threads > 1 else map)(run, due)
            for done, (key, result) in enumerate(zip(due, results, strict=True), 1):
                self._outputs.put(key, *result)
                self._progress(done, len(due))
        return [self._outputs[key].output for key, _ in targets]

    def _settings(self, key: bytes, target: Target, policy: Policy) -> _Settings:
        if target.kind is UnitKind.HELM:
            return _cluster_version(target, policy)
        if target.kind is UnitKind.KUSTOMIZE:
            return bool(policy.custom_rules)
        for path in target.resources or ():
            self._plain_files[path].add(key)
        result = self._files.results.get(target.resources[0]) if target.resources else None
        return result.unit if result else None

    def _output(self, inputs: Inputs, target: Target, settings: _Settings) -> Output:
        if target.kind is UnitKind.HELM:
            unit, used = build_release(inputs, self._renderer, target, settings if isinstance(settings, str) else None)
        elif target.kind is UnitKind.KUSTOMIZE:
            unit, used = build_target(
                inputs, self._renderer, target, lambda path: self.kustomization(path, inputs), bool(settings)
            )
        else:
            unit, used = _plain_file(inputs, target, settings if isinstance(settings, Unit) else None)
        if target.namespace and target.kind is not UnitKind.HELM:
            unit = unit._replace(objects=tuple(in_namespace(one, target.namespace) for one in unit.objects))
        if target.values and target.kind is not UnitKind.HELM:
            unit = with_deploy_parameters(inputs, unit, {source.name: source.node for source in target.values})
        if target.variables:
            unit = substituted(unit, target.variables)
        if any(MOUNTS in gap.path or MOUNTS in gap.reason for gap in unit.gaps):
            unit = unit._replace(gaps=tuple(map(unit.with_own_path, unit.gaps)))
        return Output(unit, used, tuple(filter(matters_to_readers, unit.objects)))


def _outline(kustomization: Kustomization | None) -> tuple[set[str], bool] | None:
    """This is all that decides which kustomizations are roots, and their order."""
    return (kustomization.used, kustomization.declares_targets) if kustomization else None


def _deploys_the_same(old: Output, new: Output) -> bool:
    return (
        (old.used, old.unit._replace(objects=())) == (new.used, new.unit._replace(objects=()))
        and [one.resource for one in old.unit.objects] == [one.resource for one in new.unit.objects]
        and len(old.for_readers) == len(new.for_readers)
        and all(
            one._replace(root=other.root) == other and is_identical(one.root, other.root)
            for one, other in zip(old.for_readers, new.for_readers, strict=True)
        )
    )


def _reading(declaration: Declaration, context: ReaderContext) -> Reading:
    manifest = declaration.manifest
    is_unread = (manifest.resource.group, manifest.resource.kind) in UNREAD_KINDS
    targets = list((unread.read_unread_object if is_unread else _READERS[manifest.resource.kind])(declaration, context))
    gaps = [] if is_unread else [context.gap_at(*found) for found in misspelt_keys(manifest.root)]
    context.gaps += [] if targets else gaps
    if manifest.is_fragment:
        gaps.append(context.gap_at(manifest.root, f"{manifest.resource} is only partly known"))
    targets = [target._replace(gaps=(*target.gaps, *gaps)) for target in targets]
    if context.gaps:
        targets.append(gap_target(declaration, context.gaps))
    by_digest = {digest(target): target for target in targets}
    return Reading(by_digest, frozenset(context.used), context.overridden, context.lookups)


def gap_target(declaration: Declaration, gaps: Iterable[Gap]) -> Target:
    """Returns the target that stands for whatever a declaration deploys and is not known."""
    target = new_target(declaration, UnitKind.DIRECTORY, Source(), "not followed")
    return target._replace(resources=(), gaps=tuple(sorted(set(gaps))))


def digest(target: Target) -> bytes:
    """Targets with the same digest render alike, even if their nodes come from separate parses."""
    return checksum(_spelled(target))


def _spelled(value: object) -> object:
    if isinstance(value, Node):
        return [
            (type(node).__name__, node.path, node.line, node.column, node.length, node.key_line, node.key_column)
            + (type(node.value).__name__, scalar_text(node), *node.fields, len(node.elements))
            + ((_spelled((node.template, *node.parameters)),) if isinstance(node, FilledNode) else ())
            for node in descendants(value)
        ]
    return [_spelled(part) for part in value] if isinstance(value, tuple) else value


def _plain_file(inputs: Inputs, target: Target, file: Unit | None) -> Rendered:
    unit = target.empty_unit()._replace(unread_kinds=frozenset({ANY_WORKLOAD_KIND}))
    # A foreign file has not been read yet. The data of a ConfigMap was pruned, and it may hold variables.
    lacks_data = file and target.variables and any(found.resource.kind == "ConfigMap" for found in file.objects)
    for path in target.resources or ():
        if lacks_data or path.startswith(MOUNTS):
            try:
                file = read_alone(path, inputs.read(path), unpruned=True).unit
            except UnreachableError as error:
                return Rendered(unit._replace(gaps=(*unit.gaps, Gap(path, 1, f"the file {error}")), incomplete=True))
    if file is None or any(found.resource.kind == VALUES_KIND for found in file.objects):
        return Rendered(unit._replace(gaps=()) if target.resources else unit)
    unit = unit._replace(objects=file.objects, gaps=(*unit.gaps, *file.gaps))
    if file.incomplete:
        unit = unit._replace(incomplete=True, unread_kinds=file.unread_kinds)
    return Rendered(unit, frozenset({file.path}))


def _cluster_version(target: Target, policy: Policy) -> str | None:
    """The version is known only if all the clusters that the target goes to agree."""
    names = {target.cluster, *target.destinations, *map(short_name, target.destinations)}
    named = [cluster for cluster in policy.clusters if not names.isdisjoint((cluster.name, *cluster.aliases))]
    versions = {cluster.version for cluster in named or policy.clusters_of(target.path)}
    return versions.pop() if len(versions) == 1 else None


def _chart_facts(inputs: Inputs, folder: str) -> ChartFacts:
    # The chart's release reports whatever cannot be read.
    with suppress(UnreachableError):
        metadata = read_metadata(inputs, folder)
        dependencies = (local_dependency(inputs, folder, entry) for entry in metadata["dependencies"].elements)
        facts = ChartFacts(metadata["type"].value == "library", frozenset(dependencies) - {folder})
        with suppress(UnreachableError):
            texts = map(inputs.read, inputs.below(join(folder, "templates")))
            if any(_DECLARATION.search(text) for text in texts):
                names = (path.removeprefix(join(folder, "")) for path in inputs.below(folder))
                values = tuple(join(folder, name) for name in names if _OTHER_VALUES.fullmatch(name))
                return facts._replace(may_declare=True, other_values=values)
        return facts
    return ChartFacts()
