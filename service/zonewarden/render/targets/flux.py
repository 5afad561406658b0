"""Reads Flux Kustomizations and HelmReleases."""

from collections.abc import Callable, Iterator
from functools import cache, partial

from zonewarden.core.foreign import repository_address
from zonewarden.core.text import printable
from zonewarden.parse.manifest import read_file
from zonewarden.parse.node import MISSING, Node, UnknownNode, scalar_text, value_at
from zonewarden.render.inputs import CHART_NAME, UnreachableError, folder_of, folders_above, join
from zonewarden.render.targets.reader import (
    ReaderContext,
    from_root,
    inside,
    kustomize_edit,
    kustomize_target,
    matches_glob,
    new_target,
)
from zonewarden.render.targets.target import (
    IN_CLUSTER,
    Declaration,
    Source,
    Target,
    ValuesForm,
    ValuesSource,
    cluster_folder,
)
from zonewarden.render.targets.variables import UNREAD_SOURCE
from zonewarden.render.units import UnitKind

_SOURCES = "source.toolkit.fluxcd.io"
# `flux bootstrap` gives this name to the repository that it is run on.
_BOOTSTRAP = "flux-system"
_MOST_IGNORE_RULES = 200
_PATCHES = ("patches", "patchesStrategicMerge", "images")


def read_kustomization(declaration: Declaration, context: ReaderContext) -> Iterator[Target]:
    spec = declaration.manifest.root["spec"]
    if not spec["sourceRef"]:
        return  # This is a patch for a Kustomization, and deploys nothing by itself.
    source = _source(declaration, context, spec["sourceRef"], scalar_text(spec["path"]))
    target = new_target(declaration, UnitKind.KUSTOMIZE, source)._replace(
        destinations=_destinations(declaration, context) or cluster_folder(f"{source.path}/"),
        edits=kustomize_edit(
            spec,
            (*_PATCHES, "namePrefix", "nameSuffix"),
            namespace=spec["targetNamespace"],
            components=context.components(spec, source.path),
            patchesJson6902=spec["patchesJson6902"],
            commonAnnotations=spec["commonMetadata"]["annotations"],
        ),
        variables=_variables(declaration, context),
    )
    if reason := context.why_not_followed(source):
        yield context.unfollowed(target, spec["path"] or spec["sourceRef"], reason)
    elif kustomization := context.inputs.kustomization_in(source.path):
        yield kustomize_target(target, kustomization)
    else:
        yield from _generated(context, target)


def _generated(context: ReaderContext, target: Target) -> Iterator[Target]:
    """Without a kustomization, Flux takes every manifest below, and each subfolder that has one as a whole."""
    top, files, roots = target.source.path, [], {}
    rules = cache(partial(_ignore_rules, context))
    for path in context.inputs.below(top):
        if _is_ignored(path, rules):
            continue
        folders = [folder for folder in folders_above(path) if len(folder) > len(top)][::-1]
        if kustomization := next(filter(None, map(context.inputs.kustomization_in, folders)), None):
            roots[folder_of(kustomization)] = kustomization
        elif path.endswith((".yaml", ".yml")):
            files.append(path)
    if target.edits:
        resources = (*(path for path in files if _holds_manifests(context, path)), *roots)
        yield kustomize_target(target, join(top, "kustomization.yaml"))._replace(resources=resources)
        return
    # With no edit the parts do not affect each other, and each keeps the name that it has by itself.
    yield from context.file_targets(target, files)
    for folder, kustomization in roots.items():
        yield kustomize_target(target._replace(source=Source(folder)), kustomization)


def _ignore_rules(context: ReaderContext, folder: str) -> list[str]:
    lines = context.inputs.text(join(folder, ".sourceignore")).splitlines()
    return [line.strip() for line in lines if line.strip() and not line.startswith("#")][:_MOST_IGNORE_RULES]


def _is_ignored(path: str, rules: Callable[[str], list[str]]) -> bool:
    """`.sourceignore` files are written as `.gitignore` files are. The last rule that matches, deepest first, wins."""
    for folder in folders_above(path):
        for rule in reversed(rules(folder)):
            pattern = rule.removeprefix("!").rstrip("/")
            pattern = pattern.lstrip("/") if "/" in pattern else f"**/{pattern}"
            inner = path.removeprefix(join(folder, ""))
            if matches_glob(f"{pattern}/**", inner) or (not rule.endswith("/") and matches_glob(pattern, inner)):
                return not rule.startswith("!")
    return False


def _holds_manifests(context: ReaderContext, path: str) -> bool:
    try:
        return read_file(path, context.inputs.read(context.resolve(path))).skipped is None
    except UnreachableError:
        return True  # The renderer reports it.


def _variables(declaration: Declaration, context: ReaderContext) -> Node:
    post_build = declaration.manifest.root["spec"]["postBuild"]
    variables: dict[str, Node] = {}
    for reference in post_build["substituteFrom"].elements:
        data = _data(declaration, context, reference)
        # A source that is not in Git may override every variable before it.
        unread = {UNREAD_SOURCE: value_at(_described(reference), reference["name"] or reference)}
        variables = unread if data is None else variables | data
    variables |= post_build["substitute"].fields
    is_substituted = variables or post_build["substituteStrategy"].value == "Always"
    return value_at(variables, post_build) if is_substituted else MISSING


def read_helm_release(declaration: Declaration, context: ReaderContext) -> Iterator[Target]:
    resource, spec = declaration.manifest.resource, declaration.manifest.root["spec"]
    chart, reference = spec.at("chart", "spec"), spec["chartRef"]
    if reference["kind"].value == "HelmChart":
        chart = _referred(declaration, context, reference)["spec"]
    if not (chart or reference or spec["values"]):
        return  # This is a patch, and no release.
    source = _chart_source(declaration, context, chart, reference)
    files = [file for file in (chart["valuesFile"], *chart["valuesFiles"].elements) if file]
    form = ValuesForm.FILE if source.is_local else ValuesForm.ABSENT
    optional = bool(chart["ignoreMissingValuesFiles"].as_bool)
    values = [
        ValuesSource(form, file, inside(source.path, f"/{printable(scalar_text(file))}"), optional) for file in files
    ]
    values += (_values_from(declaration, context, entry) for entry in spec["valuesFrom"].elements)
    if spec["values"]:
        values.append(ValuesSource(ValuesForm.INLINE, spec["values"]))
    namespace = scalar_text(spec["targetNamespace"])
    label = from_root(scalar_text(chart["chart"])) or scalar_text(reference["name"])
    target = new_target(declaration, UnitKind.HELM, source, label or ".")._replace(
        values=tuple(_with_settings_last(values, spec["values"])),
        replaces_chart_values=bool(chart["valuesFiles"].elements),
        edits=tuple(
            edit
            for renderer in spec["postRenderers"].elements
            for edit in kustomize_edit(renderer["kustomize"], (*_PATCHES, "patchesJson6902"))
        ),
        release_name=scalar_text(spec["releaseName"]) or "-".join(filter(None, (namespace, resource.name))),
        namespace=namespace or resource.namespace or "",
        destinations=_destinations(declaration, context),
    )
    if not source.url and source.revision and (reason := context.why_not_followed(source)):
        context.overridden[source.path] = context.gap_at(chart["sourceRef"], reason)
    yield target


def _chart_source(declaration: Declaration, context: ReaderContext, chart: Node, reference: Node) -> Source:
    name = scalar_text(chart["chart"])
    if reference["kind"].value == "OCIRepository" and (spec := _referred(declaration, context, reference)["spec"]):
        url, _, name = scalar_text(spec["url"]).rpartition("/")
        return Source("", url, scalar_text(spec["ref"]["semver"] or spec["ref"]["tag"]), name)
    if not name:
        return Source(url=_described(reference), chart=scalar_text(reference["name"]) or "unknown")
    if chart["sourceRef"]["kind"].value == "HelmRepository":
        url = scalar_text(_referred(declaration, context, chart["sourceRef"])["spec"]["url"])
        return Source("", url or _described(chart["sourceRef"]), scalar_text(chart["version"]), name)
    source = _source(declaration, context, chart["sourceRef"], name)
    if source.is_local and not context.inputs.kind(join(source.path, CHART_NAME)):
        return source._replace(url=_described(chart["sourceRef"]))
    return source


def _values_from(declaration: Declaration, context: ReaderContext, reference: Node) -> ValuesSource:
    value = (_data(declaration, context, reference) or {}).get(scalar_text(reference["valuesKey"]) or "values.yaml")
    if key := scalar_text(reference["targetPath"]):
        return ValuesSource(ValuesForm.SETTING, value or value_at("${VALUE}", reference, UnknownNode), key)
    if value and not isinstance(value, UnknownNode):
        return ValuesSource(ValuesForm.INLINE, value)
    return ValuesSource(ValuesForm.ABSENT, reference, _described(reference), bool(reference["optional"].as_bool))


def _with_settings_last(values: list[ValuesSource], inline: Node) -> Iterator[ValuesSource]:
    """Flux's manual and its code disagree on whether a `targetPath` beats an inline value, so a clash is unknown."""
    yield from (source for source in values if source.form is not ValuesForm.SETTING)
    for source in values:
        if source.form is ValuesForm.SETTING:
            clashes = inline.at(*source.name.split("."))
            yield source._replace(node=value_at("${VALUE}", source.node, UnknownNode)) if clashes else source


def _data(declaration: Declaration, context: ReaderContext, reference: Node) -> dict[str, Node] | None:
    """Returns a ConfigMap's data, or a Secret's keys with unknown values; None if the object is not in Git."""
    kind, namespace = scalar_text(reference["kind"]), declaration.manifest.resource.namespace
    found = context.find("", kind, scalar_text(reference["name"]), namespace)
    if found is None:
        return None
    root = found.root if found.root["data"].fields else context.as_written(found)
    if not root:
        return None
    if kind == "ConfigMap" and "sops" not in root:
        return dict(root["data"].fields)
    keys = (*root["data"].fields, *root["stringData"].fields)
    return {key: value_at("${VALUE}", reference, UnknownNode) for key in keys}


def _source(declaration: Declaration, context: ReaderContext, reference: Node, path: str) -> Source:
    if reference["kind"].value == "ExternalArtifact":
        reference, path = _copied_from(declaration, context, reference, path)
    spec = _referred(declaration, context, reference)["spec"]
    url, is_bootstrap = scalar_text(spec["url"]), reference["name"].value == _BOOTSTRAP
    if reference["kind"].value != "GitRepository":
        # An artifact is this repository only if the configuration lists its address.
        is_here = repository_address(url) in {*map(repository_address, context.policy.urls)} - {None}
        return Source(from_root(path), "" if is_here else url or _described(reference))
    if not spec:
        is_here = is_bootstrap or context.exists(from_root(path))
        return context.git_source("", "", path) if is_here else Source(from_root(path), _described(reference))
    ref = spec["ref"]
    pinned = scalar_text(ref["commit"] or ref["name"] or ref["semver"] or ref["tag"])
    if is_bootstrap:
        return context.git_source("", pinned, path)
    revision = pinned or scalar_text(ref["branch"])
    bootstrap = context.find(_SOURCES, "GitRepository", _BOOTSTRAP)
    if bootstrap and not any(map(repository_address, context.policy.urls)):
        own = repository_address(scalar_text(bootstrap.root["spec"]["url"]))
        if own and own != repository_address(url) and not context.inputs.mount(url, revision):
            return Source(from_root(path), url, revision)
    return context.git_source(url, revision, path)


def _copied_from(declaration: Declaration, context: ReaderContext, artifact: Node, path: str) -> tuple[Node, str]:
    """Follows a folder of an artifact to the source that its ArtifactGenerator copies it from, if that is just one."""
    folder = join(from_root(path), "")
    for generator in context.every("source.extensions.fluxcd.io", "ArtifactGenerator"):
        spec = generator.root["spec"]
        if cluster_folder(generator.resource.path) not in ((), cluster_folder(declaration.path), declaration.scope):
            continue
        sources = {f"@{scalar_text(source['alias'])}": source for source in spec["sources"].elements}
        for output in (one for one in spec["artifacts"].elements if one["name"].value == artifact["name"].value):
            copies = [(copy, scalar_text(copy["to"]).removeprefix("@artifact/")) for copy in output["copy"].elements]
            copies = [(copy, to) for copy, to in copies if folder.startswith(to) or to.startswith(folder)]
            if len(copies) == 1 and folder.startswith(to := copies[0][1]):
                alias, _, pattern = scalar_text(copies[0][0]["from"]).partition("/")
                if alias in sources and pattern.endswith("**"):
                    return sources[alias], pattern.removesuffix("**") + folder.removeprefix(to)
    return artifact, path


def _destinations(declaration: Declaration, context: ReaderContext) -> tuple[str, ...]:
    kube_config = declaration.manifest.root["spec"]["kubeConfig"]
    if not kube_config:
        inherited = () if declaration.destinations == IN_CLUSTER else declaration.destinations
        return inherited or cluster_folder(declaration.path) or declaration.destinations
    name = kube_config["configMapRef"]["name"] or kube_config["secretRef"]["name"]
    reference = value_at({"kind": value_at("ConfigMap", name), "name": name}, name)
    data = _data(declaration, context, reference) if kube_config["configMapRef"] else None
    return (printable(scalar_text((data or {}).get("cluster", MISSING)) or f"<kubeConfig {scalar_text(name)}>"),)


def _referred(declaration: Declaration, context: ReaderContext, reference: Node) -> Node:
    namespace = scalar_text(reference["namespace"]) or declaration.manifest.resource.namespace
    found = context.find(_SOURCES, scalar_text(reference["kind"]), scalar_text(reference["name"]), namespace)
    return found.root if found else MISSING


def _described(reference: Node) -> str:
    return printable(f"{scalar_text(reference['kind'])}/{scalar_text(reference['name'])}")


def config_maps_of(declaration: Declaration) -> Iterator[str]:
    """Yields the names of the ConfigMaps that a Kustomization or a HelmRelease takes values from."""
    spec = declaration.manifest.root["spec"]
    for reference in (*spec["valuesFrom"].elements, *spec["postBuild"]["substituteFrom"].elements):
        if reference["kind"].value == "ConfigMap":
            yield scalar_text(reference["name"])
