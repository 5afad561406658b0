"""Evaluates one deployment into units, starting from the resources that matter."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from zonewarden.core.coverage import Gap
from zonewarden.core.finding import Location
from zonewarden.core.foreign import split_mount, with_readable_paths
from zonewarden.parse.hcl.syntax import Attribute, Block, dotted_name
from zonewarden.parse.manifest import Manifest
from zonewarden.parse.node import descendants
from zonewarden.render.inputs import folder_of, name_of
from zonewarden.render.terraform import OTHER_CLUSTER, TERRAGRUNT_NAME, google, is_terraform_file, kubernetes
from zonewarden.render.terraform.code import Reader
from zonewarden.render.terraform.discovery import Deployment
from zonewarden.render.terraform.expressions import Budget, FileEnvironment, Scope
from zonewarden.render.terraform.kubernetes_schemas import TYPED_RESOURCES
from zonewarden.render.terraform.modules import CLUSTER, Module, ResourceInstance
from zonewarden.render.terraform.sources import FailedModule, LocalModule, ModuleSource, PublishedModule, RemoteModule
from zonewarden.render.terraform.summaries import (
    RESOURCE_TYPES,
    UNREAD_RESOURCES,
    Summary,
    commands_in,
    created_by,
    has_other_cluster,
    is_relevant,
    with_called_modules,
)
from zonewarden.render.terraform.terragrunt import Terragrunt
from zonewarden.render.terraform.values import EvaluationError, LimitError, Value, as_map, from_node, unknown
from zonewarden.render.units import ANY_KIND, ANY_WORKLOAD_KIND, Unit, UnitKind

_POOL_KINDS = frozenset({CLUSTER, google.NODE_POOL})
# No placement goes unchecked for want of these, so it is no gap if they are not known.
_MINOR_KINDS = frozenset({"Namespace", "Service", "google_compute_disk", "google_compute_region_disk"})
_CLUSTER_ARGUMENT = re.compile(r"(?:gke_)?cluster(?:_name|_id)?")
_STEPS_PER_OBJECT = 100


class Evaluated(NamedTuple):
    # The first unit has Google's resources, and each further one has the objects of one provider.
    units: tuple[Unit, ...]
    # These manifests and values files are judged as a part of the units.
    used: frozenset[str]


def evaluate(deployment: Deployment, reader: Reader, summaries: Mapping[str, Summary]) -> Evaluated:
    evaluation = _Evaluation(deployment, reader, summaries)
    try:
        evaluation.run()
    except LimitError as error:
        evaluation = _Evaluation(deployment, reader, summaries)
        evaluation.skip({ANY_KIND}, error.place, f"the root module is not checked, because {error}")
    return evaluation.result()


def _kind_of(resource_type: str) -> str:
    if resource_type in TYPED_RESOURCES:
        return TYPED_RESOURCES[resource_type][1]
    return resource_type if resource_type in google.SCHEMAS else ANY_WORKLOAD_KIND


class _Evaluation:
    def __init__(self, deployment: Deployment, reader: Reader, summaries: Mapping[str, Summary]) -> None:
        self._budget = Budget()
        self._deployment = deployment
        self._reader = reader
        self._summaries = summaries
        self._start = Location(deployment.path, 1)
        # The key is a provider's address, or is empty for Google's resources.
        self._objects: dict[str, list[Manifest]] = {"": []}
        self._destinations: dict[str, tuple[str, ...]] = {}
        self._unread: dict[str, set[str]] = {}
        self._gaps: dict[Gap, None] = {}

    def skip(self, kinds: set[str] | frozenset[str], place: Location, reason: str, provider: str = "") -> None:
        """Notes a part that is not evaluated, so that objects of these kinds may be missing."""
        self._unread.setdefault(provider, set()).update(kinds)
        if kinds - _MINOR_KINDS:
            place = place if place.path else self._start
            self._gaps[Gap(place.path, place.line, reason)] = None

    def run(self) -> None:
        deployment = self._deployment
        source: ModuleSource = LocalModule(folder_of(deployment.path))
        variable_sets, generated = [], tuple[Block, ...]()
        var_files: list[str | None] = list(deployment.var_files)
        if name_of(deployment.path) == TERRAGRUNT_NAME:
            terragrunt = Terragrunt(self._reader, self._budget, deployment.path)
            source, generated = terragrunt.source(), terragrunt.generated_blocks()
            variable_sets.append(terragrunt.inputs())
            var_files += terragrunt.variables_files()
        if isinstance(source, LocalModule) and not self._reader.files_in(source.folder):
            source = FailedModule(True)
        if isinstance(source, RemoteModule):
            if not self._reader.broken:
                self._skip_module(source, "the module", self._start, may_create_pools=True)
            return
        if isinstance(source, LocalModule) and has_other_cluster(source.folder, self._summaries):
            self._objects[OTHER_CLUSTER], self._unread[OTHER_CLUSTER] = [], {OTHER_CLUSTER}
            if not is_relevant(source.folder, self._summaries):
                return
        variable_sets += map(self._variables_in, var_files)
        if deployment.vars:
            variable_sets.append(from_node(deployment.vars))
        settings = [as_map(one) if isinstance(one.data, dict) else None for one in reversed(variable_sets)]

        def argument(name: str) -> Value | None:
            for values in settings:
                if values is None or name in values:
                    return values[name] if values else unknown(f"var.{name}", self._start)
            return None

        self._visit(Module(self._reader, self._budget, source, argument, self._start, generated=generated))

    def _variables_in(self, path: str | None) -> Value:
        """A file that cannot be read could set any variable."""
        file = None if path is None else self._reader.file(path)
        if file is None:
            return unknown("var", self._start)
        return Value(Scope(FileEnvironment(self._budget)).attributes(file), file.place)

    def _visit(self, module: Module) -> None:
        for block in module.code.blocks.values():
            if block.type == "resource" and len(block.labels) == 2 and block.labels[0] in RESOURCE_TYPES:
                self._visit_resource(module, block)
            elif block.type == "module" and len(block.labels) == 1:
                self._visit_call(module, block)
            for command in commands_in(block):
                if (kinds := _created_by(module.scope, command)) and module.instances(block) != []:
                    self.skip(kinds, command.place, "the command is not run, so what it creates is not checked")

    def _visit_resource(self, module: Module, block: Block) -> None:
        resource_type, provider = block.labels[0], ""
        if resource_type in UNREAD_RESOURCES:
            if module.instances(block) != []:
                self.skip({ANY_WORKLOAD_KIND}, block.place, f"what {'.'.join(block.labels)} deploys is not read")
            return
        place = block.place if block.place.path else module.place
        name = ".".join(block.labels) if block.place.path else "the module's pools"
        if resource_type not in google.SCHEMAS:
            provider = module.provider_of(block).address
            self._destinations[provider] = kubernetes.destinations(module.provider_of(block), place)
        objects, kinds = self._objects.setdefault(provider, []), {_kind_of(resource_type)}
        instances = module.instances(block)
        if instances is None:
            kinds |= _POOL_KINDS if resource_type == CLUSTER else set()
            self.skip(kinds, place, _unknown_instances(name, block), provider)
        for resource in instances or ():
            if isinstance(resource, ResourceInstance):
                try:
                    for manifest in (kubernetes if provider else google).objects_of(resource):
                        self._budget.spend(_STEPS_PER_OBJECT + sum(1 for _ in descendants(manifest.root)), place)
                        objects.append(manifest)
                except google.UnknownPoolsError as error:
                    reason = f"the cluster's pools are not known, because its `{error}` is not"
                    self.skip({google.NODE_POOL}, place, reason)
                except LimitError as error:
                    # A manifest that is too large says nothing about the pools.
                    if not provider:
                        raise
                    self.skip(kinds, place, f"{name} is not checked, because {error}", provider)
                    break
                except EvaluationError:
                    self.skip(kinds, place, f"what {name} deploys cannot be worked out from the repository", provider)

    def _visit_call(self, module: Module, call: Block) -> None:
        source, name = module.source_of(call), f"module.{call.labels[0]}"
        if isinstance(source, RemoteModule):
            if module.instances(call) != []:
                self._skip_module(source, name, call.place, _may_create_pools(source, call))
            return
        if isinstance(source, LocalModule) and not is_relevant(source.folder, self._summaries):
            return
        instances = module.instances(call)
        if instances is None:
            self.skip(self._kinds_in(source), call.place, _unknown_instances(name, call))
        for instance in instances or ():
            if isinstance(instance, Module):
                self._visit(instance)

    def _skip_module(self, source: RemoteModule, name: str, place: Location, may_create_pools: bool) -> None:
        if isinstance(source, FailedModule):
            kind = ANY_KIND if may_create_pools else ANY_WORKLOAD_KIND
            self.skip({kind}, place, f"{name} is not checked, because its source is missing or cannot be read")
        elif may_create_pools:
            self.skip(_POOL_KINDS, place, f"{name} is not in the repository, and it may create node pools")

    def _kinds_in(self, source: LocalModule | PublishedModule) -> frozenset[str]:
        if isinstance(source, PublishedModule):
            return _POOL_KINDS
        summaries = with_called_modules(source.folder, self._summaries)
        kinds = frozenset(_kind_of(resource_type) for one in summaries for resource_type in one.types)
        kinds = kinds.union(*(one.unread_kinds for one in summaries)) - {OTHER_CLUSTER}
        return kinds | _POOL_KINDS if CLUSTER in kinds or any(one.may_hold_more for one in summaries) else kinds

    def _in_own_file(self, gap: Gap) -> Gap:
        """A gap in another repository's module is reported on the root that calls it."""
        if not split_mount(gap.path)[0]:
            return gap
        return Gap(self._deployment.path, 1, with_readable_paths(f"in {gap.path}:{gap.line}, {gap.reason}"))

    def result(self) -> Evaluated:
        broken = self._reader.broken
        units = []
        for provider, objects in self._objects.items():
            unread = frozenset({ANY_KIND} if broken else self._unread.get(provider, ()))
            objects = objects if provider else google.without_repeated_pools(objects)
            if not (provider or unread & {ANY_KIND, google.NODE_POOL}):
                objects = google.with_all_pools(objects)
            unit = Unit(
                UnitKind.TERRAFORM,
                f"{self._deployment.name}#{provider}".removesuffix("#"),
                self._deployment.path,
                tuple(objects),
                gaps=() if provider else tuple(map(self._in_own_file, (*broken.values(), *self._gaps))),
                incomplete=bool(unread),
                lost=frozenset(broken),
                unread_kinds=unread or frozenset({ANY_KIND}),
                destinations=self._destinations.get(provider, ()),
            )
            units.append(unit)
        deployed = (manifest for provider, objects in self._objects.items() if provider for manifest in objects)
        paths = {node.path for manifest in deployed for node in descendants(manifest.root)}
        return Evaluated(tuple(units), frozenset(path for path in paths if not is_terraform_file(path)))


def _created_by(scope: Scope, command: Attribute) -> set[str]:
    value = scope.attribute(command)
    return created_by(value.data if isinstance(value.data, str) else "".join(piece.text for piece in value.pieces))


def _unknown_instances(name: str, block: Block) -> str:
    if not block.place.path:
        return f"{name} cannot be worked out from the repository"
    argument = "for_each" if "for_each" in block.attributes else "count"
    return f"{name} is not checked, because its `{argument}` is not known"


def _may_create_pools(source: RemoteModule, call: Block) -> bool:
    """Where the address does not tell, a module may create pools if it is given pools or a cluster."""
    if source.creates_pools is not None:
        return source.creates_pools
    return any(
        _CLUSTER_ARGUMENT.fullmatch(name)
        or "node_pool" in name
        or dotted_name(attribute.expression).startswith(CLUSTER)
        for name, attribute in call.attributes.items()
    )
