"""The generators of an ApplicationSet, which give its sets of parameters."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence

from zonewarden.core.foreign import split_mount
from zonewarden.core.text import printable
from zonewarden.parse.node import MISSING, Node, scalar_text, value_at, with_fields
from zonewarden.render.helm.values import coalesced
from zonewarden.render.inputs import (
    CHART_NAME,
    KUSTOMIZATION_NAMES,
    UnreachableError,
    folder_of,
    folders_above,
    join,
    name_of,
    read_embedded,
    read_yaml,
)
from zonewarden.render.targets.argocd import ArgoCluster, registered_clusters
from zonewarden.render.targets.reader import (
    ReaderContext,
    fixed_folder,
    from_root,
    inside,
    matches_glob,
    selects,
    texts_of,
)
from zonewarden.render.targets.target import IN_CLUSTER

MAX_PARAMETER_SETS = 2000


class UnknownParametersError(Exception):
    """The parameters cannot be worked out from Git. The text is the gap's reason."""

    def __init__(self, node: Node, reason: str) -> None:
        super().__init__(reason)
        self.node = node


class Generators:
    """Each set of parameters is a mapping of located values: nested for Go templates, and flat for the old syntax."""

    def __init__(self, context: ReaderContext, is_go: bool, fill: Callable[[Node, Sequence[Node]], list[Node]]) -> None:
        self._context = context
        self._is_go = is_go
        self._fill = fill

    def parameters(self, generator: Node) -> list[Node]:
        """Raises `UnknownParametersError`."""
        readers = {"list": self._list, "git": self._git, "clusters": self._clusters}
        readers |= {"matrix": self._matrix, "merge": self._merge}
        kind = next((key for key in generator.fields if key != "selector"), "empty")
        if kind not in readers:
            raise UnknownParametersError(generator, f"the {printable(kind)} generator needs more than Git to run")
        block, sets = generator[kind], []
        for parameters in readers[kind](block if block.path else generator):
            sets.append(parameters if self._is_go else value_at(flattened(parameters), parameters))
            if len(sets) > MAX_PARAMETER_SETS:
                reason = f"the generator makes more than the limit of {MAX_PARAMETER_SETS:,} sets of parameters"
                raise UnknownParametersError(generator, reason)
        sets = self._with_values(sets, block["values"])
        if selector := generator["selector"]:
            return [one for one in sets if selects(selector, texts_of(value_at(flattened(one), one)))]
        return sets

    def _with_values(self, sets: list[Node], values: Node) -> list[Node]:
        if not values.fields:
            return sets
        filled = self._fill(value_at({"values": values}, values), sets)
        return [self._combined(one, more) for one, more in zip(sets, filled, strict=True)]

    def _combined(self, below: Node, above: Node) -> Node:
        return coalesced(below, above) if self._is_go else with_fields(below, flattened(above))

    def _list(self, block: Node) -> Iterator[Node]:
        yield from block["elements"].elements
        if scalar_text(text := block["elementsYaml"]):
            try:
                documents = read_embedded(self._context.inputs, text)
            except UnreachableError as error:
                raise UnknownParametersError(text, f"elementsYaml {error}") from error
            yield from (element for document in documents for element in document.elements)

    def _git(self, block: Node) -> Iterator[Node]:
        context, entries = self._context, block["directories"].elements or block["files"].elements
        wanted, unwanted = (
            [from_root(scalar_text(entry["path"])) for entry in entries if bool(entry["exclude"].as_bool) is excluded]
            for excluded in (False, True)
        )
        tops = [fixed_folder(pattern) for pattern in wanted]
        root, paths = "", set[str]()
        for top in tops:
            source = context.git_source(scalar_text(block["repoURL"]), scalar_text(block["revision"]), top)
            if not source.is_local:
                raise UnknownParametersError(block, context.why_not_followed(source) or "")
            root = split_mount(source.path)[0]
            paths.update(split_mount(path)[1] for path in context.inputs.below(inside(root, top)))
        is_files = not block["directories"].elements
        if not is_files:
            paths = {folder for path in paths for folder in folders_above(path) if folder and "/." not in f"/{folder}"}
        for path in sorted(paths):
            is_wanted, is_unwanted = (
                any(matches_glob(pattern, path, crosses_folders=is_files) for pattern in patterns)
                for patterns in (wanted, unwanted)
            )
            if is_wanted and not is_unwanted:
                names = self._path_parameters(block, path, is_files)
                contents = self._contents(block, join(root, path)) if is_files else [value_at({}, block)]
                yield from (with_fields(content, names) for content in contents)

    def _contents(self, block: Node, path: str) -> Sequence[Node]:
        context = self._context
        try:
            document = next(iter(read_yaml(context.inputs, context.inputs.resolve("", path))), MISSING)
        except UnreachableError as error:
            context.gap(block, f"the generator's file {path} {error}")
            return ()
        # A generator may also look for manifests, charts or kustomizations, and it does not deploy those by doing so.
        if not document["apiVersion"] and name_of(path) not in (*KUSTOMIZATION_NAMES, CHART_NAME):
            context.used.add(path)
        return document.elements or [document or value_at({}, block)]

    def _path_parameters(self, block: Node, path: str, is_file: bool) -> Mapping[str, Node]:
        folder = (folder_of(path) or ".") if is_file else path
        texts = {"path": folder, "basename": name_of(folder), "basenameNormalized": _normalized(name_of(folder))}
        if is_file:
            texts |= {"filename": name_of(path), "filenameNormalized": _normalized(name_of(path))}
        fields = {key: value_at(text, block) for key, text in texts.items()}
        segments = [value_at(segment, block) for segment in folder.split("/")]
        if self._is_go:
            names = {"path": value_at({**fields, "segments": value_at(segments, block)}, block)}
        else:
            names = {key if key == "path" else f"path.{key}": node for key, node in fields.items()}
            names |= {f"path[{position}]": segment for position, segment in enumerate(segments)}
        prefix = scalar_text(block["pathParamPrefix"])
        return {prefix: value_at(names, block)} if prefix else names

    def _clusters(self, block: Node) -> Iterator[Node]:
        selector, clusters = block["selector"], self._known_clusters(block)
        takes_all = not (selector["matchLabels"].fields or selector["matchExpressions"].elements)
        selected = [one for one in clusters if selects(selector, texts_of(one.metadata["labels"]))]
        reason = "the generator's clusters are not in Git; list them, with their `labels`, under `clusters`"
        if not selected and not takes_all:
            raise UnknownParametersError(block, reason)
        if not clusters:
            self._context.gap(block, reason)
        is_listed = any(one.server.value in IN_CLUSTER for one in clusters)
        is_listed |= any("in-cluster" in one.aliases for one in self._context.policy.clusters)
        if takes_all and not is_listed:
            selected.append(ArgoCluster(value_at(IN_CLUSTER[0], block), value_at(IN_CLUSTER[1], block), MISSING))
        sets = []
        for name, server, metadata in selected:
            kept = {key: metadata[key] or value_at({}, block) for key in ("labels", "annotations")}
            fields = {"name": name, "nameNormalized": value_at(_normalized(scalar_text(name)), name), "server": server}
            sets.append(value_at({**fields, "project": value_at("", block), "metadata": value_at(kept, block)}, block))
        yield from [value_at({"clusters": value_at(sets, block)}, block)] if block["flatList"].as_bool else sets

    def _known_clusters(self, block: Node) -> list[ArgoCluster]:
        """Returns the cluster Secrets, and the configured clusters that have labels; without Secrets, all of them."""
        clusters = list(registered_clusters(self._context))
        registered = {scalar_text(node) for one in clusters for node in (one.name, one.server)}
        for configured in self._context.policy.clusters:
            if (configured.labels or not registered) and registered.isdisjoint((configured.name, *configured.aliases)):
                pairs = (("argocd.argoproj.io/secret-type", "cluster"), *configured.labels)
                labels = value_at({key: value_at(value, block) for key, value in pairs}, block)
                # The name stands in for the server too, since either only has to tell the cluster.
                name = value_at(configured.name, block)
                clusters.append(ArgoCluster(name, name, value_at({"labels": labels}, block)))
        return clusters

    def _matrix(self, block: Node) -> Iterator[Node]:
        if len(block["generators"].elements) != 2:
            raise UnknownParametersError(block, "a matrix generator takes exactly two generators")
        first, second = block["generators"].elements
        outer = self.parameters(first)
        # The second generator's `values` may use its own parameters too, so they are filled in last.
        values = next((child["values"] for child in second.fields.values() if child["values"]), MISSING)
        bare = {key: with_fields(child, {"values": MISSING}) for key, child in second.fields.items()}
        for ours, generator in zip(outer, self._fill(value_at(bare, second), outer), strict=True):
            yield from self._with_values([self._combined(one, ours) for one in self.parameters(generator)], values)

    def _merge(self, block: Node) -> Iterator[Node]:
        keys = [scalar_text(key) for key in block["mergeKeys"].elements]
        merged: dict[tuple[str, ...], Node] = {}
        for position, generator in enumerate(block["generators"].elements):
            sets = self.parameters(generator)
            keyed = {tuple(scalar_text(flattened(one).get(key, MISSING)) for key in keys): one for one in sets}
            if len(keyed) < len(sets):
                raise UnknownParametersError(generator, "two sets of parameters have the same mergeKeys")
            merged |= {key: self._combined(merged[key], one) for key, one in keyed.items() if key in merged}
            merged = merged if position else keyed
        yield from merged.values()


def flattened(node: Node, prefix: str = "") -> dict[str, Node]:
    """Returns each scalar by its dotted path."""
    flat: dict[str, Node] = {}
    for key, child in (*node.fields.items(), *((str(position), one) for position, one in enumerate(node.elements))):
        flat |= flattened(child, f"{prefix}{key}.") if type(child.value) in (dict, list) else {prefix + key: child}
    return flat


def _normalized(name: str) -> str:
    return re.sub(r"[^-a-z0-9.]", "-", name.lower())[:253].strip("-.")
