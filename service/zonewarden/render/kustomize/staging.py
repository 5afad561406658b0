"""Writes the files that Kustomize is given.

Nothing of the repository is copied. Each kustomization is written anew in a numbered folder, with only the fields
listed here. So no URL, plugin, link or path from the repository can reach Kustomize.
"""

from collections import defaultdict
from typing import Any

from zonewarden.core.finding import Json
from zonewarden.parse.manifest import Manifest
from zonewarden.parse.node import Node, scalar_text
from zonewarden.render.inputs import json_bytes
from zonewarden.render.kustomize.kustomization import Generator, Include, Kustomization, Transformer
from zonewarden.render.kustomize.source_map import SourceMappedBuild

ROOT = "folder0"
_SCHEMA = "openAPIV3Schema"


class Stage:
    def __init__(self, build: SourceMappedBuild, unpruned: bool) -> None:
        self._runnable = build.runnable
        steps = (step for kustomization in build.kustomizations.values() for step in kustomization.steps)
        self._needs_schemas = unpruned or any(_SCHEMA.encode() in json_bytes(step.body.plain()) for step in steps)
        self._folders = {path: f"folder{number}" for number, path in enumerate(build.kustomizations)}
        self.files: dict[str, bytes] = {}
        # This maps each generated name to its path in the repository.
        self.origins = {folder: path for path, folder in self._folders.items()}
        for kustomization in build.kustomizations.values():
            self.files[f"{self._folders[kustomization.path]}/kustomization.yaml"] = json_bytes(
                self._fields(kustomization)
            )

    def _fields(self, kustomization: Kustomization) -> Json:
        is_root = self._folders[kustomization.path] == ROOT
        fields: Json = defaultdict(list)
        fields["kind"] = "Component" if kustomization.is_component and not is_root else "Kustomization"
        # With a hash in its name, a ConfigMap would be another object after every edit.
        options = _only(kustomization.root["generatorOptions"], "labels", "annotations")
        fields["generatorOptions"] = options | {"disableNameSuffixHash": True}
        if is_root:
            fields["sortOptions"] = {"order": "fifo"}
        for listed_in, members in (("resources", kustomization.members), ("components", kustomization.components)):
            for member in members:
                if not isinstance(member, Include):
                    fields[listed_in].append(self._file(kustomization, member.root, self._object(member)))
                elif member.reference in self._runnable:
                    fields[listed_in].append(f"../{self._folders[member.path]}")
        for generator in kustomization.generators:
            listed_in = "secretGenerator" if generator.kind == "Secret" else "configMapGenerator"
            fields[listed_in].append(self._generator(generator))
        for step in kustomization.steps:
            if step.listed_in and step.body in self._runnable:
                self._add_step(kustomization, step, fields)
        for listed_in, schema in kustomization.schemas:
            name = self._file(kustomization, schema, schema.plain())
            fields[listed_in] = {"path": name} if listed_in == "openapi" else [*fields[listed_in], name]
        return fields

    def _object(self, member: Manifest) -> Json:
        content: Json = {"apiVersion": member.resource.api_version, "kind": member.resource.kind} | member.root.plain()
        # The schemas of an operator's CRDs can cost Kustomize seconds, and no built-in rule reads them.
        if member.resource.kind == "CustomResourceDefinition" and not self._needs_schemas:
            for position, version in enumerate(member.root.at("spec", "versions").elements):
                if _SCHEMA in version["schema"]:
                    content["spec"]["versions"][position]["schema"][_SCHEMA] = {}
            if _SCHEMA in member.root["spec"]["validation"]:
                content["spec"]["validation"][_SCHEMA] = {}
        return content

    def _generator(self, generator: Generator) -> Json:
        entry = _only(generator.entry, "name", "namespace", "options", "type")
        if generator.entry in self._runnable:
            entry["behavior"] = scalar_text(generator.entry["behavior"])
        return entry | {"literals": [f'{key}="{scalar_text(value)}"' for key, value in generator.data.items()]}

    def _add_step(self, kustomization: Kustomization, step: Transformer, fields: Json) -> None:
        value: Any = step.body.plain()
        if step.action == "patches":
            value = _only(step.entry, "target", "options") | {"path": self._file(kustomization, step.body, value)}
        elif step.action == "replacements":
            value = _only(step.body, "source", "sourceValue")
            value["targets"] = [_replacement_target(target) for target in step.body["targets"].elements]
        if step.listed_in == "transformers":
            if step.action != "builtin":
                kind = "PatchTransformer" if step.action == "patches" else "ReplacementTransformer"
                value = value if step.action == "patches" else {"replacements": [value]}
                value |= {"apiVersion": "builtin", "kind": kind}
            value["metadata"] = _only(step.entry["metadata"], "namespace") | {"name": f"step{len(self.files)}"}
            fields[step.listed_in].append(self._file(kustomization, step.body, value))
        elif step.listed_in == "patchesStrategicMerge":
            fields[step.listed_in].append(value["path"])
        elif step.action in ("patches", "replacements", "replicas", "images", "vars"):
            fields[step.listed_in].append(value)
        else:
            fields[step.listed_in] = value

    def _file(self, kustomization: Kustomization, origin: Node, content: object) -> str:
        name = f"file{len(self.files)}.yaml"
        self.files[f"{self._folders[kustomization.path]}/{name}"] = json_bytes(content)
        self.origins[name] = origin.path
        return name


def _replacement_target(target: Node) -> Json:
    entry = _only(target, "select", "reject", "fieldPaths", "options")
    if target["select"]["kind"].value == "Secret":  # Its keys were dropped with its contents.
        entry["options"] = {"create": True}
    return entry


def _only(mapping: Node, *keys: str) -> Json:
    return {key: mapping[key].plain() for key in keys if mapping[key]}
