"""Runs Kustomize on kustomizations that have been read, and locates its output."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from zonewarden.core.coverage import Gap
from zonewarden.core.text import printable
from zonewarden.parse.manifest import Manifest, read_file
from zonewarden.parse.node import start_of_file, value_at, with_fields
from zonewarden.render.inputs import Inputs
from zonewarden.render.kustomize.equivalence import is_plain_result
from zonewarden.render.kustomize.kustomization import Kustomization
from zonewarden.render.kustomize.patches import without
from zonewarden.render.kustomize.resources import KustomizeResource
from zonewarden.render.kustomize.source_map import SourceMappedBuild
from zonewarden.render.kustomize.staging import ROOT, Stage
from zonewarden.render.kustomize.values import as_printed
from zonewarden.render.sandbox import InterruptedRenderError, RefusedError, Renderer, RenderError
from zonewarden.render.tracing import manifest_of, traced
from zonewarden.render.units import Unit, gap_on

_STAGED_NAME = re.compile(r"[\w./]*?(file\d+\.yaml)|[\w./]*(folder\d+)(?![\w/])")
_LONGEST_MESSAGE = 300


def run_kustomize(
    inputs: Inputs,
    renderer: Renderer,
    unit: Unit,
    root: Kustomization,
    bases: Mapping[str, Kustomization],
    unpruned: bool,
) -> Unit:
    """Returns the unit with the root's objects, and with the root's gaps added to its own."""
    try:
        return _built(unit, inputs, renderer, root, SourceMappedBuild(root, bases), unpruned)
    except RenderError as error:
        gap = _failure(inputs, root, error)
    except RecursionError:
        gap = _failure(inputs, root, RenderError("its patches nest values too deeply"))
    return unit._replace(objects=(), gaps=(*unit.gaps, gap), incomplete=True)


def _built(
    unit: Unit, inputs: Inputs, renderer: Renderer, root: Kustomization, build: SourceMappedBuild, unpruned: bool
) -> Unit:
    reached = build.kustomizations.values()
    gaps = [*unit.gaps, *build.gaps, *(gap for found in reached for gap in found.gaps)]
    incomplete = unit.incomplete or bool(build.gaps) or any(found.incomplete for found in reached)
    resources = [resource for resource in build.resources if not resource.missing_target]
    try:
        if resources and needs_binary(build, unpruned):
            objects = list(_located(_run_binary(renderer, build, unpruned, bool(unit.declared_at)), resources, root))
        else:
            objects = list(map(_as_kustomize_prints, resources))
    except RenderError as error:
        inputs.repeatable &= not isinstance(error, InterruptedRenderError)
        gaps.append(_failure(inputs, root, error))
        # A step that fails leaves no trace in the objects, so nothing that was written in it may count as fixed.
        build.unapplied.update(step.body.path for found in reached for step in found.steps if step.body)
        objects, incomplete = [_without_binary(resource) for resource in resources], True
    # A patch is judged alone where its target is not in Git, but not where that may be in a broken file.
    if not any(found.broken for found in reached):
        objects += (_without_binary(resource) for resource in build.resources if resource.missing_target)
    objects += (fragment for found in reached for fragment in found.fragments)
    if incomplete:
        # The root's own objects may lack a patch, so their kinds are not fully known either.
        kinds = {resource.kind for resource in build.resources}.union(*(found.unread_kinds for found in reached))
        kinds |= build.unread_kinds | (unit.unread_kinds if unit.incomplete else set())
        unit = unit._replace(incomplete=True, unread_kinds=frozenset(kinds))
    unreadable = unit.lost.union(build.unapplied, *(found.unreadable for found in reached))
    return unit._replace(objects=tuple(objects), gaps=tuple(sorted(set(gaps))), lost=unreadable)


def needs_binary(build: SourceMappedBuild, unpruned: bool) -> bool:
    resources = [resource for resource in build.resources if not resource.missing_target]
    return not (build.is_exact and is_plain_result(resources, build.renamed, unpruned))


def _as_kustomize_prints(resource: KustomizeResource) -> Manifest:
    root, metadata = resource.root, resource.root["metadata"]
    if metadata["annotations"].value == {}:
        root = with_fields(root, {"metadata": without(metadata, "annotations")})
    return manifest_of(as_printed(root, resource.original), resource.path, resource.lacks_patch)


def _run_binary(renderer: Renderer, build: SourceMappedBuild, unpruned: bool, is_declared: bool) -> Sequence[Manifest]:
    stage = Stage(build, unpruned)
    try:
        output = renderer.run("kustomize", ("build", ROOT), stage.files)
    except RefusedError as error:
        raise RenderError(f"kustomize says: {_error_message(error.one_line, stage.origins)}") from error
    # A ConfigMap in a declared root, or beside Flux's own objects, may hold a declaration's values.
    file = read_file("", output, unpruned=unpruned or is_declared or b".toolkit.fluxcd.io/" in output)
    if file.gaps:
        raise RenderError(f"in its output, {file.gaps[0].reason}")
    return file.objects


def _located(
    outputs: Sequence[Manifest], resources: Sequence[KustomizeResource], root: Kustomization
) -> Iterator[Manifest]:
    """An output belongs to the resource of its name, or else to the next one of its kind: both keep their order."""
    by_name = {(resource.kind, *resource.identity): resource for resource in resources}
    matches = [by_name.pop((o.resource.kind, o.resource.name, o.resource.namespace or ""), None) for o in outputs]
    matched, left = set(matches), defaultdict(list)
    for resource in reversed(resources):
        if resource not in matched:
            left[resource.kind].append(resource)
    for output, match in zip(outputs, matches, strict=True):
        others = left[output.resource.kind]
        resource = match or (others.pop() if others else KustomizeResource(value_at(None, root.root), root.path))
        yield manifest_of(
            traced(output.root, resource.root, resource.common_values), resource.path, resource.lacks_patch
        )


def _without_binary(resource: KustomizeResource) -> Manifest:
    """A patched object is a fragment here, because only Kustomize knows all of its final fields."""
    return manifest_of(
        traced(resource.root, resource.root), resource.path, is_fragment=resource.patched or resource.lacks_patch
    )


def _error_message(text: str, origins: Mapping[str, str]) -> str:
    """Returns the innermost cause with the repository's file names. Kustomize has no Secret's contents to quote."""
    text = re.split(r"recursed accumulation of path '[^']*': ", text)[-1]
    text = re.sub(r': \[?\{".*', "", text)  # The rest quotes entire objects.
    text = _STAGED_NAME.sub(lambda found: origins.get(found[1] or found[2], found[0]), text[: _LONGEST_MESSAGE * 4])
    return printable(text[:_LONGEST_MESSAGE])


def _failure(inputs: Inputs, root: Kustomization, error: RenderError) -> Gap:
    """A generated kustomization has no file, so its gap is on the line that declares it."""
    place = start_of_file(root.path) if inputs.entry(root.path) else root.root
    return gap_on(place, f"the kustomization was not built: {error}")
