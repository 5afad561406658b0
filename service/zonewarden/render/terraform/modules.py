"""One instance of a module, whose variables, locals, resources and outputs are evaluated when asked for."""

import posixpath
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from zonewarden.core.finding import Location
from zonewarden.core.foreign import split_mount
from zonewarden.parse.hcl.syntax import Block, Object, Tuple, dotted_name
from zonewarden.render.terraform import strings
from zonewarden.render.terraform.code import ModuleCode, Reader, block_name, gather
from zonewarden.render.terraform.expressions import Attributes, Budget, Scope
from zonewarden.render.terraform.files import FileFunctions
from zonewarden.render.terraform.functions import Function
from zonewarden.render.terraform.sources import (
    FailedModule,
    LocalModule,
    ModuleSource,
    PublishedModule,
    RemoteModule,
    absolute,
    published_code,
    resolve_source,
    unread_module,
)
from zonewarden.render.terraform.type_constraints import convert
from zonewarden.render.terraform.values import (
    EvaluationError,
    Lazy,
    LimitError,
    List,
    Unknown,
    Value,
    as_integer,
    keyed,
    unknown,
    unknown_from,
)

MAX_INSTANCES = 1000
MAX_MODULE_DEPTH = 20
CLUSTER = "google_container_cluster"

# An instance costs about as much as this many steps of an expression.
_STEPS_PER_INSTANCE = 20
# This gives the value that a module's caller sets a variable to, or None if it sets none.
Arguments = Callable[[str], Value | None]


class Instance(Lazy):
    """One instance of a resource, a data source, a provider or a nested block."""

    def __init__(self, block: Block, scope: Scope, address: str) -> None:
        self.block = block
        self.address = address
        self._scope = scope
        self._given = Attributes(address, block.place, self._evaluate)

    def given(self, name: str) -> Value:
        """Returns what the block sets, with nested blocks as a list. The value is null if the block sets nothing."""
        return self._given.get(name)

    def get(self, name: str) -> Value:
        """Returns what a reference gives. The provider may fill in what the block does not set."""
        value = self.given(name)
        return self._computed(name) if value.data is None else value

    def _computed(self, name: str) -> Value:
        return unknown(f"{self.address}.{name}", self.block.place)

    def _evaluate(self, name: str) -> Value:
        if name in self.block.attributes:
            return self._scope.attribute(self.block.attributes[name])
        self._scope.environment.budget.spend(len(self.block.blocks) // 16, self.block.place)
        blocks = [block for block in self.block.blocks if block_name(block) == name]
        found = [item for block in blocks for item in self._expand(block, f"{self.address}.{name}")]
        if any(item.is_unknown for item in found):
            return unknown_from(found, blocks[0].place)
        return Value(List(found), blocks[0].place) if found else Value(None, self.block.place)

    def _expand(self, block: Block, address: str) -> Iterator[Value]:
        if block.type != "dynamic":
            yield Value(Instance(block, self._scope, address), block.place)
            return
        if "for_each" not in block.attributes or not block.nested("content"):
            raise EvaluationError("a dynamic block needs `for_each` and `content`")
        collection = self._scope.attribute(block.attributes["for_each"])
        if collection.is_unknown:
            yield collection
            return
        iterator = block.attributes.get("iterator")
        name = dotted_name(iterator.expression) if iterator else block.labels[0]
        for key, item in keyed(collection):
            self._scope.environment.budget.spend(_STEPS_PER_INSTANCE, block.place)
            scope = self._scope.with_names({name: Value({"key": key, "value": item}, block.place)})
            yield Value(Instance(block.nested("content")[0], scope, address), block.place)


class Provider(NamedTuple):
    address: str
    # This is None where the provider takes its settings from the environment.
    settings: Instance | None


class ResourceInstance(Instance):
    def __init__(self, block: Block, scope: Scope, address: str, module: "Module") -> None:
        super().__init__(block, scope, address)
        self.module = module
        self.type = block.labels[0]
        # A resource of a published module is located at the call of that module.
        self.place: Location = block.place if block.place.path else module.place
        self._derived = Attributes(address, self.place, self._derive)

    def provider_setting(self, *names: str) -> Value:
        """Returns the first of these that the provider block sets. Without any, the environment decides."""
        settings = self.module.provider_of(self.block).settings
        given = (settings.given(name) for name in names if settings)
        return next((value for value in given if value.data is not None), unknown(f"provider.{names[0]}", self.place))

    def _computed(self, name: str) -> Value:
        return self._derived.get(name)

    def _derive(self, name: str) -> Value | None:
        if self.type.startswith("google_") and name in ("project", "region", "zone"):
            is_from_provider = name == "project" or self.type in ("google_client_config", "google_compute_disk")
            return self.provider_setting(name) if is_from_provider else None
        if self.type == "google_project" and name == "project_id" and self.block.type == "data":
            return self.provider_setting("project")
        if self.type in (CLUSTER, "google_container_node_pool") and name == "location":
            return self._default_location()
        if self.type == CLUSTER and name in ("id", "self_link"):
            return self._cluster_path()
        if self.type == CLUSTER and name != "name":
            return Value(Unknown(f"{self.address}.{name}", self._cluster_path().text), self.place)
        if self.block.type == "data":
            return self.module.files.data_source(self.type, name, self.given, self.place)
        return None

    def _default_location(self) -> Value:
        """A cluster from before version 5 of the provider is in its zone, which a data source of its name shows."""
        zone = self.provider_setting("zone")
        name = self.given("name" if self.type == CLUSTER else "cluster")
        lookups = [block for key, block in self.module.code.blocks.items() if key[:2] == ("data", CLUSTER)]
        for block in lookups if zone.is_known else ():
            for other in self.module.instances(block) or ():
                found = isinstance(other, Instance) and (other.given("name").data, other.given("location").data)
                if found == (name.data, zone.data):
                    return zone
        return self.provider_setting("region", "zone")

    def ignores_changes_to(self, name: str) -> bool:
        for lifecycle in self.block.nested("lifecycle"):
            if ignored := lifecycle.attributes.get("ignore_changes"):
                items = ignored.expression.items if isinstance(ignored.expression, Tuple) else [ignored.expression]
                return any(dotted_name(item) in (name, "all") for item in items)
        return False

    def _cluster_path(self) -> Value:
        parts = []
        for word, name in (("projects/", "project"), ("/locations/", "location"), ("/clusters/", "name")):
            parts += [Value(word, self.place), self.get(name)]
        return strings.concatenate(parts, self.place)


class Caller(NamedTuple):
    module: "Module"
    block: Block
    address: str


class Module(Lazy):
    def __init__(
        self,
        reader: Reader,
        budget: Budget,
        source: LocalModule | PublishedModule,
        arguments: Arguments,
        place: Location,
        caller: Caller | None = None,
        generated: tuple[Block, ...] = (),
    ) -> None:
        """`place` is that of the call. `generated` has the blocks that Terragrunt adds to a root module."""
        self.reader = reader
        self.budget = budget
        self.place: Location = place if place.path or not caller else caller.module.place
        self._arguments = arguments
        self._caller = caller
        self._prefix = f"{caller.address}." if caller else ""
        self.folder = source.folder if isinstance(source, LocalModule) else ""
        self.root_folder: str = caller.module.root_folder if caller else self.folder
        self._depth: int = caller.module._depth + 1 if caller else 0
        if self._depth > MAX_MODULE_DEPTH:
            raise LimitError(f"its modules call each other deeper than the limit of {MAX_MODULE_DEPTH}", self.place)
        self.files: FileFunctions = caller.module.files if caller else FileFunctions(reader.inputs, self.folder, self)
        self.code = reader.module(self.folder) if isinstance(source, LocalModule) else gather(published_code(source))
        if generated:
            added = gather(generated)
            self.code = ModuleCode(added.blocks | self.code.blocks, added.locals | self.code.locals)
        self.scope = Scope(self)
        self._objects: dict[tuple[str, ...], Value] = {}
        self._providers: dict[str, Provider] = {}
        self._outputs = Attributes(self._prefix.rstrip("."), self.place, self._output)

    def get(self, name: str) -> Value:
        return self._outputs.get(name)

    def function(self, name: str) -> Function | None:
        return self.files.function(name)

    def variable(self, name: str, place: Location) -> Value:
        if name == "path":
            folders = {"module": posixpath.relpath(f"/{self.folder}", f"/{self.root_folder}"), "root": "."}
            if split_mount(self.folder)[0] != split_mount(self.root_folder)[0]:
                # No relative path leads into another repository.
                folders["module"] = absolute(self.folder)
            folders["cwd"] = absolute(self.root_folder)
            return Value({key: Value(folder, place) for key, folder in folders.items()}, place)
        return self._object(name) if name in ("var", "local", "module", "data") else self._object("resource", name)

    def _object(self, *key: str) -> Value:
        """Returns the object behind the start of a reference, such as `var` or `data.google_project`."""
        if key not in self._objects:
            address = self._prefix + ".".join(key).removeprefix("resource.")
            self._objects[key] = Value(Attributes(address, self.place, partial(self._member, key)), self.place)
        return self._objects[key]

    def _member(self, key: tuple[str, ...], name: str) -> Value | None:
        if key == ("var",):
            return self._input(name)
        if key == ("local",):
            return self.scope.attribute(self.code.locals[name]) if name in self.code.locals else None
        if key == ("data",):
            return self._object("data", name)
        block = self.code.blocks.get((*key, name))
        return self._expand(block) if block else None

    def _input(self, name: str) -> Value | None:
        block = self.code.blocks.get(("variable", name))
        if block is None or block.literal("sensitive") in (True, "true"):
            return None
        value, default = self._arguments(name), block.attributes.get("default")
        if default and (value is None or (value.data is None and block.literal("nullable") is False)):
            value = self.scope.attribute(default)
        if value is None or "type" not in block.attributes:
            return value
        self.budget.spend(value.size, block.place)
        return convert(value, block.attributes["type"].expression, self.scope.evaluate)

    def _output(self, name: str) -> Value | None:
        block = self.code.blocks.get(("output", name))
        if block is None or "value" not in block.attributes:
            return None
        value = self.scope.attribute(block.attributes["value"])
        if block.literal("sensitive") in (True, "true") and not isinstance(value.data, Lazy):
            return unknown_from([value], self.place) if value.is_unknown else None
        return value

    def instances(self, block: Block) -> list[Lazy] | None:
        """Returns the instances of a resource or a module call, or None if it is not known which there are."""
        value = self._object(block.type, *block.labels[:-1]).data
        found = value.get(block.labels[-1]).data if isinstance(value, Lazy) else None
        if isinstance(found, Lazy):
            return [found]
        if not isinstance(found, list | dict):
            return None
        items = found.values() if isinstance(found, dict) else found
        return [item.data for item in items if isinstance(item.data, Lazy)]

    def _expand(self, block: Block) -> Value:
        address = self._prefix + ".".join((block.type, *block.labels)).removeprefix("resource.")
        repetition = block.attributes.get("for_each") or block.attributes.get("count")
        if repetition is None:
            return self._instance(block, address, {})
        value = self.scope.attribute(repetition)
        if value.is_unknown:
            return unknown(address, block.place)
        size = len(value.data) if isinstance(value.data, list | dict) else as_integer(value)
        if size > MAX_INSTANCES:
            raise LimitError(f"a block has more instances than the limit of {MAX_INSTANCES:,}", value.place)
        if "for_each" not in block.attributes:
            counts = (Value({"index": Value(n, block.place)}, block.place) for n in range(as_integer(value)))
            items = [self._instance(block, f"{address}[{n}]", {"count": count}) for n, count in enumerate(counts)]
            return Value(items, block.place)
        instances = {}
        for key, item in keyed(value):
            each = Value({"key": key, "value": item}, block.place)
            instances[key.text] = self._instance(block, f"{address}[{key.text.replace('/', '_')}]", {"each": each})
        return Value(instances, block.place)

    def _instance(self, block: Block, address: str, names: dict[str, Value]) -> Value:
        self.budget.spend(_STEPS_PER_INSTANCE, block.place)
        scope = self.scope.with_names(names)
        if block.type != "module":
            return Value(ResourceInstance(block, scope, address, self), block.place)
        source = self.source_of(block)
        if isinstance(source, RemoteModule):
            return Value(Attributes(address, block.place, lambda name: None), block.place)

        def argument(name: str) -> Value | None:
            return scope.attribute(block.attributes[name]) if name in block.attributes else None

        module = Module(self.reader, self.budget, source, argument, block.place, Caller(self, block, address))
        self.budget.spend(len(module.code.blocks), block.place)
        return Value(module, block.place)

    def source_of(self, call: Block) -> ModuleSource:
        written = call.attributes.get("source")
        address = self.scope.attribute(written).data if written else None
        if not isinstance(address, str):
            return RemoteModule(None)
        version = str(call.literal("version") or "")
        source = resolve_source(self.reader.inputs, self.reader.origin, self.folder, address, version)
        is_missing = isinstance(source, LocalModule) and not self.reader.files_in(source.folder)
        return FailedModule(*unread_module(address)) if is_missing else source

    def provider_of(self, resource: Block) -> Provider:
        chosen = resource.attributes.get("provider")
        return self.provider(dotted_name(chosen.expression) if chosen else resource.labels[0].partition("_")[0])

    def provider(self, name: str) -> Provider:
        """`name` is a provider's name, with its alias after a dot."""
        if name not in self._providers:
            if block := self.code.blocks.get(("provider", *name.split("."))):
                self._providers[name] = Provider(self._prefix + name, Instance(block, self.scope, f"provider.{name}"))
            elif self._caller:
                passed = self._caller.block.attributes.get("providers")
                entries = passed.expression.entries if passed and isinstance(passed.expression, Object) else ()
                names = {dotted_name(inner): dotted_name(outer) for inner, outer in entries}
                self._providers[name] = self._caller.module.provider(names.get(name, name))
            else:
                self._providers[name] = Provider(name, None)
        return self._providers[name]
